"""`@tool`: report each call of a function. A generator's call lasts until its last item."""

import functools
import inspect
import sys
import weakref
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, Final, ParamSpec, TypeVar, cast

from calldebug._client import current_scope, is_on
from calldebug._scope import SpanInfo, UseScope, scope
from calldebug._sending.snapshot import Snapshot
from calldebug._spans import Span
from calldebug._warn import never_raises

_P = ParamSpec("_P")
_R = TypeVar("_R")

_LAYER: Final = "decorator"
_ITEMS_ROOM: Final = 2 * 1024 * 1024  # a stream may be endless

tool_names: Final[set[str]] = set()  # of every function under `@tool`


def tool(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Report each call of this function or generator, with its arguments and its result."""
    name = getattr(function, "__name__", type(function).__name__)

    tool_names.add(name)

    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> "_Call":
        if not is_on():
            return _Call(None)
        outer = current_scope()
        if outer.call is not None and _reports_already(outer.call, name, function):
            return _Call(None)
        fields = {"input": _arguments(function, args, kwargs)}
        return _Call(Span("tool_call", name, fields, _LAYER).start(outer))

    def plain(*args: Any, **kwargs: Any) -> Any:
        with (call := begin(args, kwargs)):
            result = function(*args, **kwargs)
        return call.returned(result)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        with (call := begin(args, kwargs)):
            result = await cast(Any, function)(*args, **kwargs)
        return call.returned(result)

    # Frameworks ask `inspect` what a function is, so the wrapper must be of the same sort.
    reported: Callable[..., Any] = plain
    if inspect.iscoroutinefunction(function):
        reported = coroutine
    elif inspect.isgeneratorfunction(function):
        reported = _generator(function, begin)
    elif inspect.isasyncgenfunction(function):
        reported = _async_generator(function, begin)
    return functools.wraps(function)(reported)


@never_raises
def _reports_already(span: SpanInfo, name: str, function: Callable[..., Any]) -> bool:
    """Whether this span, a framework's or the program's, is a call of this very function."""
    if span.layer == _LAYER:
        return False
    if span.name == name:
        return True
    found = span.find_function and span.find_function()
    return found is not None and _innermost(found) is _innermost(function)


def _innermost(function: Any) -> Any:
    function = inspect.unwrap(function)
    return getattr(function, "__func__", function)


class _Call:
    """A context manager for each time that the tool's code runs. With no span it does nothing."""

    __slots__ = ("_copier", "_entered", "_inside", "_items", "_span", "_unseen")

    def __init__(self, span: Span | None) -> None:
        self._span = span
        self._inside = span.inner if span else None
        self._items: list[Any] | None = None

    def __enter__(self) -> None:
        if self._inside is not None:
            self._entered = UseScope(self._inside)

    def __exit__(self, kind: object, raised: BaseException | None, traceback: object) -> None:
        if self._inside is not None:
            self._inside = scope.get()  # a generator may yield from within blocks of its own
            self._entered.__exit__()
            if raised is not None:
                self.end(raised)

    def returned(self, result: Any) -> Any:
        if self._span is None:
            return result
        is_async = inspect.isasyncgen(result)
        if not (is_async or inspect.isgenerator(result)) or _has_begun(result):
            self._span.output = result
            self._span.end()
            return result
        follow = _async_generator if is_async else _generator
        followed = follow(lambda: result, lambda *given: self)()
        # A generator that is dropped before its first item runs no `finally`.
        weakref.finalize(followed, self.end, GeneratorExit())
        return followed

    def yielded(self, item: Any) -> None:
        if self._span is None:
            return
        if self._items is None:
            self._items, self._copier, self._unseen = [], Snapshot(_ITEMS_ROOM), 0
        if self._copier.room > 0:
            self._items.append(self._copier.copy(item))
        else:
            self._unseen += 1

    def end(self, raised: BaseException | None, returned: Any = None) -> None:
        if (span := self._span) is None:
            return
        if self._items is not None and self._unseen:
            self._items.append(self._copier.mark(self._unseen, "items"))
        if self._items is not None or raised is None:
            items = self._items or []
            span.output = items if returned is None else {"yielded": items, "returned": returned}
        self._span = None
        span.end(raised)


def _generator(function: Callable[..., Any], begin: Callable[..., _Call]) -> Callable[..., Any]:
    def reported(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with (call := begin(args, kwargs)):
            inner = function(*args, **kwargs)
        resume, given = inner.send, None
        while True:
            with call:
                try:
                    item = resume(given)
                except StopIteration as stop:
                    result = stop.value
                    break
            call.yielded(item)
            try:
                resume, given = inner.send, (yield item)
            except GeneratorExit:
                with call:
                    inner.close()
                    raise
            except BaseException as thrown:
                resume, given = inner.throw, thrown
        call.end(None, result)
        return result

    return reported


def _async_generator(
    function: Callable[..., Any], begin: Callable[..., _Call]
) -> Callable[..., Any]:
    async def reported(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        with (call := begin(args, kwargs)):
            inner = function(*args, **kwargs)
        step = _first_step(inner)
        while True:
            with call:
                try:
                    item = await step
                except StopAsyncIteration:
                    break
            call.yielded(item)
            try:
                step = inner.asend((yield item))
            except GeneratorExit:
                with call:
                    await inner.aclose()
                    raise
            except BaseException as thrown:
                step = inner.athrow(thrown)
        call.end(None)

    return reported


def _has_begun(generator: Any) -> bool:
    """Whether the generator has started. Then others read it too, so it is left alone."""
    return getattr(generator, "gi_suspended", False) or getattr(generator, "ag_suspended", False)


def _first_step(inner: AsyncGenerator[Any, Any]) -> Any:
    """Start it without registering it with the event loop, as its wrapper will close it."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, hooks.finalizer and (lambda generator: None))
    try:
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


def _arguments(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    try:
        named = inspect.signature(function).bind(*args, **kwargs).arguments
    except (TypeError, ValueError):  # the call itself will say what is wrong, if anything is
        return {"args": args, **kwargs}
    return {name: value for name, value in named.items() if name not in ("self", "cls")}
