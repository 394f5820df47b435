"""The buttons under a delivered message."""

from bot.delivery.blocks import Drawn
from bot.delivery.planner import Block
from calldebug._event import CALL_KINDS
from handlers.views.messages import (
    ROW,
    Action,
    Button,
    Keyboard,
    button,
    in_rows,
    mute_button,
    one_row,
    run_buttons,
)

_MOST_LINKS = 8


def block_keyboard(shown: list[tuple[Block, Drawn]], *, has_buttons: bool) -> Keyboard:
    """One row. What doesn't fit it is under More, or behind a block's tappable number."""
    is_shared = len({block[0].number for block, _ in shown}) > 1
    own: list[Button] = []
    links: list[Button] = []
    for block, drawn in shown:
        tag = f" /{block[0].number}" * is_shared
        links += [Button(link.label + tag, url=link.url) for link in drawn.links]
        own += _among_others(block, drawn, tag) if is_shared else _alone(block, drawn)
    if not has_buttons:  # nothing else leads to the links
        return in_rows(list(dict.fromkeys(links))[:_MOST_LINKS])
    buttons = list(dict.fromkeys(own + links))
    has_more = len(buttons) > ROW or any(drawn.run for _, drawn in shown)
    return one_row(buttons, shown[0][0][0].number if has_more and not is_shared else None)


def _alone(block: Block, drawn: Drawn) -> list[Button]:
    last, run = block[-1], drawn.run
    full = button("Full", Action.FULL, last.number)
    image = [button("Image", Action.IMAGE, last.number)] * drawn.has_image
    if run and last.kind == "alert":
        steps, *others = run_buttons(run)
        about = drawn.about_call
        opener = [button(f"Open /{about}", Action.GET, about)] if about else []
        return [*opener, steps, *mute_button(run, is_muted=False), *others]
    if run:
        return run_buttons(run, full if drawn.is_cut or last.has_failed else None) + image
    story = []
    if last.has_failed and last.run > 0:
        story = [button("Why", Action.WHY, last.number)] * (last.kind in CALL_KINDS)
        story += [button("Prompt", Action.PROMPT, last.number)] * (last.kind == "model_call")
        story.append(button("Steps", Action.STEPS_TO, last.number))
    return [*story, *[full] * drawn.is_cut, *image]


def _among_others(block: Block, drawn: Drawn, tag: str) -> list[Button]:
    number, run = block[0].number, drawn.run
    buttons = [button(f"Steps /{run.number}", Action.STEPS, run.number, 0)] if run else []
    buttons += [button(f"Full{tag}", Action.FULL, number)] * drawn.is_cut
    return buttons + [button(f"Image{tag}", Action.IMAGE, number)] * drawn.has_image
