"""Turn a typed Python function into a capability."""

import inspect
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial, update_wrapper
from typing import Annotated, Any, NamedTuple, TypedDict, TypeVar, Unpack, cast, get_args, get_type_hints, overload

import anyio.to_thread
import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic_core import PydanticSerializationError

from orchestrator_capabilities.capability import Capability, Context, Rule
from orchestrator_capabilities.params.coercion import coerce
from orchestrator_capabilities.params.normalisers import normaliser
from orchestrator_capabilities.params.shapes import shape_of_type
from orchestrator_contracts.base import JsonObject, explain
from orchestrator_contracts.calls import Effect, Manual
from orchestrator_contracts.canonical import one_line
from orchestrator_contracts.decision import CONTROL_ACTIONS
from orchestrator_contracts.errors import CapabilityError, InputError, suggest

F = TypeVar("F", bound=Callable[..., Any])
_MARK = "__capability__"


class Options(TypedDict, total=False):
    name: str
    effect: Effect
    approval: bool | Rule
    once: str | Sequence[str]
    second_person: bool
    direct: bool
    avoid: str
    example: JsonObject
    category: str
    timeout: float
    normalise: Mapping[str, str | Callable[..., Any]]


class _Mark(NamedTuple):
    function: Callable[..., Any]
    options: dict[str, Any]
    capability: Capability


@overload
def capability(function: F, /) -> F: ...
@overload
def capability(**options: Unpack[Options]) -> Callable[[F], F]: ...
def capability(function: Any = None, /, **options: Any) -> Any:
    """Offer a typed function, sync or async, to the agents. It stays callable as it was.

    Its docstring tells the model when to use it, and `avoid` when not to. `effect` is `read`, `idempotent` (safe to
    repeat under one idempotency key) or `write`. A write waits for a person's approval unless `approval=False`.
    With no `effect` it is called like a read, but is not repeated after a crash unless a person says so.
    `once` names the params that make a write the same one, in any run of the project.
    With `second_person`, whoever submitted the run can't approve the call.
    `approval` may also be a rule, `rule(params, context)`, which returns true for the calls that must wait.
    `normalise` gives params a function, or "number" or "date", to run before validation.
    With `direct=False`, a planner reaches it only through a specialist.
    """
    for unknown in options.keys() - Options.__annotations__.keys():
        raise InputError(f"@capability has no option '{unknown}'.{suggest(unknown, Options.__annotations__)}")

    def mark(function: Any) -> Any:
        made = replace(from_function(function, **options), undeclared="effect" not in options)
        try:
            setattr(function, _MARK, _Mark(function, options, made))
        except AttributeError:  # a method, or a frozen object
            return mark(update_wrapper(partial(function), function))
        return function

    return mark if function is None else mark(function)


def marked(value: object) -> Capability | None:
    """The capability that `@capability` made of this function."""
    mark = getattr(value, _MARK, None)
    if not (callable(value) and isinstance(mark, _Mark)):
        return None
    # A decorator above @capability copies the mark, and must not be bypassed: it may be a guard.
    return mark.capability if mark.function is value else marked(capability(**mark.options)(value))


def from_function(function: Callable[..., Any], **options: Unpack[Options]) -> Capability:
    origin, bound = _origin(function)
    own_name = getattr(function, "__name__", "") or getattr(origin, "__name__", type(origin).__name__)
    name, effect, timeout = options.get("name") or own_name, options.get("effect", "read"), options.get("timeout", 60)
    approval, second_person = options.get("approval"), options.get("second_person", False)
    if name in CONTROL_ACTIONS:
        raise InputError(f"A capability can't be named '{name}': the runtime uses that action. Rename it.")
    if not isinstance(timeout, int | float) or timeout <= 0:
        raise InputError(f"Capability '{name}': timeout is a number of seconds above 0.")
    if second_person and approval is False:
        raise InputError(f"Capability '{name}': a second person is for a call that needs approval. Drop one option.")
    described = origin if function.__doc__ == partial.__doc__ else function
    doc = docstring_parser.parse(
        (_code(origin) is not origin and _code(origin).__doc__) or inspect.getdoc(described) or ""
    )
    try:
        model, context_names = _params_model(name, function, {p.arg_name: p.description for p in doc.params})
        schema = model.model_json_schema()
        schema.pop("title")
        manual = Manual(
            name=name,
            description=" ".join((doc.description or name.replace("_", " ")).split()),
            avoid=options.get("avoid", ""),
            parameters=schema,
            returns=_returns(origin, doc),
            example=options.get("example"),
            effect=effect,
            approval=(effect == "write" or second_person) if approval is None else callable(approval) or approval,
            category=options.get("category") or origin.__module__.rpartition(".")[2],
        )
    except ValidationError as error:
        raise InputError(f"Capability '{name}': {'; '.join(explain(error))}.") from None
    except (PydanticUserError, NameError) as error:
        cause = str(error).splitlines()[0].partition(". ")[0]
        raise InputError(f"Capability '{name}' needs parameter types that JSON can express: {cause}.") from None

    def check(params: JsonObject) -> JsonObject:
        given: JsonObject = coerce(params, schema)
        try:
            checked = model.model_validate(given)
        except ValidationError as error:
            raise CapabilityError("; ".join(explain(error))) from None
        # `invoke` validates what is recorded, so where that would change a value twice, the given one is recorded.
        # An approver sees the params' defaults. Within a param, what was left out stays unset.
        checked.model_fields_set.update(model.model_fields)
        dump = partial(checked.model_dump, by_alias=True, exclude_unset=True, warnings=False)
        with suppress(ValueError, PydanticSerializationError):
            if model.model_validate(dumped := dump(mode="json")) == checked:
                return cast(JsonObject, _sets_in_order(dumped, dump()))
        return given

    async def invoke(params: JsonObject, context: Context) -> object:
        checked = model.model_validate(params)
        arguments = {str(field.alias): getattr(checked, key) for key, field in model.model_fields.items()}
        arguments = (checked.model_extra or {}) | bound | arguments | dict.fromkeys(context_names, context)
        return await _run(partial(function, **arguments))

    once, normalise = options.get("once", ()), options.get("normalise") or {}
    once = [once] if isinstance(once, str) else once
    if once and effect == "read":
        raise InputError(f"Capability '{name}': `once` is for a side effect. Give it effect=\"write\".")
    for unknown in {*normalise, *once} - schema["properties"].keys():
        raise InputError(f"Capability '{name}' has no param '{unknown}'.{suggest(unknown, schema['properties'])}")
    normalisers = {param: normaliser(given) for param, given in normalise.items()}
    rule = partial(_apply_rule, approval, model) if callable(approval) else None
    return Capability(
        manual,
        check,
        invoke,
        timeout,
        normalisers=normalisers,
        rule=rule,
        direct=options.get("direct"),
        once=once,
        second_person=second_person,
    )


def _origin(function: Any) -> tuple[Any, dict[str, Any]]:
    """What is behind its decorators and partials, and the params that those have fixed."""
    if isinstance(function := inspect.unwrap(function), partial):
        origin, bound = _origin(function.func)
        return origin, bound | function.keywords
    return function, {}


def _code(origin: Any) -> Any:
    return origin if inspect.isroutine(origin) or inspect.isclass(origin) else origin.__call__


def _returns(function: Callable[..., Any], doc: docstring_parser.Docstring) -> str:
    said = [one_line(each.description) for each in doc.many_returns if each.description]
    with suppress(Exception):  # such as a name that is imported only for type checkers
        said.insert(0, shape_of_type(_hints(function, ["return"])["return"]))
    return ". ".join(part for part in said if part != "any")


def _hints(function: Callable[..., Any], names: Collection[str]) -> dict[str, Any]:
    """Only these annotations are resolved, so that another can't fail them."""
    stand_in = update_wrapper(lambda: None, _code(function))
    stand_in.__annotations__ = {name: hint for name, hint in stand_in.__annotations__.items() if name in names}
    return get_type_hints(stand_in, include_extras=True)


async def _apply_rule(rule: Rule, model: type[BaseModel], params: JsonObject, context: Context) -> bool:
    """It gets a copy, in the function's own types, so that a Decimal or a date compares as one."""
    return bool(await _run(partial(rule, model.model_validate(params).model_dump(by_alias=True), context)))


async def _run(call: Callable[[], Any]) -> object:
    """A generator does nothing until it is read, so reading it is part of the call."""

    def whole(result: Any) -> Any:
        return list(result) if isinstance(result, Iterator) else result

    if inspect.iscoroutinefunction(call):
        result = call()
    else:
        # Outside the shared pool's limit: slow functions would starve the engine, and time out in the queue.
        limiter = anyio.CapacityLimiter(1)
        result = await anyio.to_thread.run_sync(lambda: whole(call()), abandon_on_cancel=True, limiter=limiter)
    result = await result if inspect.isawaitable(result) else result
    return [item async for item in result] if isinstance(result, AsyncIterator) else whole(result)


def _params_model(title: str, function: Any, docs: dict[str, str | None]) -> tuple[type[BaseModel], list[str]]:
    fields: dict[str, Any] = {}
    context_names = []
    origin, bound = _origin(function)
    parameters = {name: each for name, each in inspect.signature(function).parameters.items() if name not in bound}
    hints = _hints(origin, parameters)
    named = {name: parameter for name, parameter in parameters.items() if parameter.kind != parameter.VAR_KEYWORD}
    for index, (name, parameter) in enumerate(named.items()):
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise InputError(f"Capability '{title}' can take only named parameters, not '{parameter}'.")
        if Context in (hints.get(name), *get_args(hints.get(name))):
            context_names.append(name)
            continue
        described = {"description": docs[name]} if docs.get(name) else {}
        # Aliased, because names such as `schema` and `copy` belong to BaseModel.
        hint = Annotated[hints.get(name, Any), Field(alias=name, **described)]  # type: ignore[valid-type,call-overload]
        fields[f"param_{index}"] = (hint, ... if parameter.default is parameter.empty else parameter.default)
    config = ConfigDict(extra="forbid" if named == parameters else "allow", allow_inf_nan=False)
    return create_model("Params", __config__=config, **fields), context_names


def _sets_in_order(dumped: Any, original: Any) -> Any:
    """A set's order differs from process to process, and the same call must have the same digest in each."""
    if isinstance(original, set | frozenset):
        return sorted(dumped, key=str)
    if isinstance(dumped, dict) and isinstance(original, dict):
        return {key: _sets_in_order(item, original.get(key)) for key, item in dumped.items()}
    if isinstance(dumped, list) and isinstance(original, list | tuple):
        return list(map(_sets_in_order, dumped, original))
    return dumped
