"""The buttons under a delivered message."""

from bot.delivery.blocks import Drawn
from bot.delivery.planner import Block
from handlers.views.buttons import Action, button, in_rows, run_buttons, short_label
from handlers.views.outgoing import Button, Keyboard

_MOST_LINKS = 8


def block_keyboard(shown: list[tuple[Block, Drawn]], *, has_buttons: bool) -> Keyboard:
    own: list[Button] = []
    links: list[Button] = []
    is_shared = len({block[0].number for block, _ in shown}) > 1
    for block, drawn in shown:
        number = block[0].number
        tag = f" #{number}" * is_shared
        fitting = drawn.links[: _MOST_LINKS - len(links)]
        links += [Button(link.label + tag, url=link.url) for link in fitting]
        if drawn.is_cut or len(fitting) < len(drawn.links):
            own.append(button(f"Full{tag}", Action.FULL, number))
        if drawn.has_image:
            own.append(button(f"Image{tag}", Action.IMAGE, number))
        if drawn.about_call:
            own.append(button(f"Open #{drawn.about_call}", Action.GET, drawn.about_call))
        if (run := drawn.run) is None:
            continue
        if is_shared or block[0].kind == "alert":
            own.append(
                button(
                    f"{short_label(run.name, 14) or 'Run'} #{run.number}",
                    Action.CARD,
                    run.number,
                )
            )
        elif run.calls:
            own += run_buttons(run)
        if block[0].kind == "alert" and not is_shared and run.ended is None:
            own.append(button("Mute run", Action.MUTE_RUN, run.number, 1))
    return in_rows(list(dict.fromkeys(own * has_buttons + links)))
