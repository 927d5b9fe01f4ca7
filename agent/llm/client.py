"""The one way to ask a model. Importing this and building a client is cheap and connects to nothing."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from ..domain.text import headline
from ..domain.usage import Usage
from ..errors import ModelUnavailableError, UsageError
from ..host.files import shipped
from ..host.masking import Masker
from ..host.settings import Settings
from .adaptations import Adaptation, adapted, remedy
from .budget import NAME_THE_PRICE, Budget, CostCap
from .calls import Call, Message, append_call
from .embedded import embedded_endpoint
from .endpoint import DEFAULT_MODEL, Endpoint, NoKeyError, choose_endpoint, choose_model, embedded_source
from .faults import RequestFailedError, failure_in, is_cut_off
from .pricing import context_window, price
from .prompts import Prompts
from .provider import CHAT_MODEL, PROVIDERS, Completion, Provider, Request
from .structured import BadReplyError, T, read_object, strict_schema, without_thinking

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from pydantic import BaseModel
    from tenacity import RetryCallState

EMBEDDED_OUTPUT_TOKENS = 512
EMBEDDED_TEMPERATURE = 0.0
SMALL_WINDOW = 8192
"""A model with no more than this is taken for a small one."""
_SLOW_IMPORTS = (".providers.openai", "openai.resources.chat", "tenacity")
_SMALLEST_WINDOW = 1000
_LEAST_MORE_ROOM = 8192
_CONVERSATION = ("analyze", "change", "conclude")
"""Only requests with these purposes are the start of later ones, so only for them is a cache of use."""


class ContextOverflowError(Exception):
    """The prompt does not fit. The client's `window` is now lower: pack again and retry."""


@dataclass(frozen=True)
class Reply:
    text: str
    cut_off: bool


class ModelClient:
    """Masks, sends, retries, charges and logs every request of one run.

    `usage`, `adaptations` and a shared `cap` are updated in place. `calls_made` count against the caps.
    Asking raises ModelUnavailableError, BudgetExhaustedError, CancelledError or ContextOverflowError.
    """

    def __init__(
        self,
        settings: Settings,
        usage: Usage,
        log: Path,
        masker: Masker,
        *,
        adaptations: list[str] | None = None,
        notify: Callable[[str], None] = lambda _: None,
        cancel: threading.Event | None = None,
        chat_model: "BaseChatModel | None" = None,
        cap: CostCap | None = None,
        seconds_spent: Callable[[], float] | None = None,
        calls_made: Sequence[Call] = (),
        is_optional: Callable[[], bool] = lambda: False,
    ) -> None:
        """If the model `is_optional`, a missing key is an error only once it is asked."""
        if settings.provider == CHAT_MODEL and not chat_model:
            raise UsageError(
                f"{settings.model} was given as a chat_model: give it again in Python, "
                "or choose another with --profile or --provider, and --model"
            )
        self.model, self._no_key = "", ""
        """The model is empty until the first request if only a server was named."""
        try:
            self.model = choose_model(settings)
            if settings.consult_model:
                choose_model(settings, settings.consult_model)
        except NoKeyError as error:
            if not is_optional():
                raise
            self._no_key = str(error)
        self.embedded = bool(embedded_source(self.model))
        self._settings, self._log, self._notify = settings, log, notify
        self._masker = masker
        self._adaptations = [] if adaptations is None else adaptations
        cap = cap or CostCap.of(settings)
        self._budget = Budget(settings, usage, log, cap, cancel, seconds_spent, calls_made)
        self._chat_model = chat_model
        self._room: dict[str, int] = {}
        """By model, the limit on output to ask for, once a reply has been cut off."""
        self._said: set[str] = set()
        self._learnt_window: int | None = None

    @property
    def window(self) -> int:
        """How many tokens the main model can take, prompt and reply together."""
        return self._learnt_window or context_window(self._settings, self.model)

    def warm_up(self) -> None:
        """Do the slow imports now, on any thread. Starts and connects to nothing."""
        price(self._settings, 0, 0, model=self.model)
        for module in () if self._chat_model else _SLOW_IMPORTS:
            import_module(module, __package__)

    def text(
        self,
        purpose: str,
        messages: Sequence[Message],
        *,
        model: str = "",
        temperature: float | None = None,
        max_tokens: int = 0,
        schema: "type[BaseModel] | None" = None,
    ) -> Reply:
        """`temperature` and `max_tokens` are hints for the embedded model; the settings win over them.

        The prompt must state the reply's form. In the conversation, the server holds only a small model to
        `schema`, because a request with one shares no cached start with any other.
        """
        is_enforced = self.is_small or purpose not in _CONVERSATION
        form = strict_schema(schema) if schema and is_enforced else None
        return self._ask(purpose, messages, model, temperature, max_tokens, form)

    def structured(
        self, purpose: str, messages: Sequence[Message], schema: type[T], *, max_tokens: int = 0
    ) -> T:
        """One call, whose reply is read leniently; BadReplyError if that fails."""
        reply = self.text(purpose, messages, max_tokens=max_tokens, schema=schema)
        try:
            return read_object(reply.text, schema, self._mask)
        except BadReplyError as error:
            if reply.cut_off:
                raise BadReplyError("the reply was cut off before its JSON object was complete") from error
            raise

    def check(self) -> str:
        """Send one tiny request, and say what answered."""
        greeting = (shipped("prompts") / "check.md").read_text().strip()
        self.text("check", [{"role": "user", "content": greeting}], max_tokens=4)
        where = "on this machine" if self.embedded else f"at {self._endpoint(self.model)}"
        return f"{self.model} answers {where}"

    @cached_property
    def is_small(self) -> bool:
        settings = self._settings
        has_small_window = 0 < settings.context_window <= SMALL_WINDOW
        return self.embedded or has_small_window or Prompts.load(settings.prompts).small_model

    def _ask(
        self,
        purpose: str,
        messages: Sequence[Message],
        model: str,
        temperature: float | None,
        max_tokens: int,
        schema: dict[str, Any] | None,
    ) -> Reply:
        from langchain_core.messages import convert_to_messages

        if self._no_key:
            raise ModelUnavailableError(self._no_key)
        self._budget.check_time()
        settings = self._settings
        model = choose_model(settings, model) if model else self._main_model()
        self._budget.check(model)
        silence = settings.request_timeout
        if embedded_source(model):
            silence = settings.max_time  # It is slow and may have a queue, but it never stalls.
            temperature = temperature or EMBEDDED_TEMPERATURE
            max_tokens = max_tokens or EMBEDDED_OUTPUT_TOKENS
        else:
            temperature, max_tokens = None, 0
        request = Request(
            purpose,
            model,
            convert_to_messages([(each["role"], self._mask(each["content"])) for each in messages]),
            silence,
            schema,
            temperature=temperature if settings.temperature is None else settings.temperature,
            effort=settings.reasoning_effort or None,
            forbid_storing=settings.profile != "gemini",  # It refuses the field.
            grows=purpose in _CONVERSATION and not self.is_small,
            max_tokens=settings.max_output_tokens or max_tokens or None,
        )
        return self._negotiate(request)

    def _negotiate(self, request: Request) -> Reply:
        """Send the request in the form that this server takes. Only a form that worked is remembered."""
        model, endpoint = request.model, self._endpoint(request.model)
        known = {step for step in Adaptation if f"{model}: {step}" in self._adaptations}
        tried, out_of_room = set(known), None
        while True:
            if endpoint and endpoint.provider == "chat" and Adaptation.RESPONSES in tried:
                endpoint = replace(endpoint, provider="responses")
            sent = adapted(replace(request, max_tokens=request.max_tokens or self._room.get(model)), tried)
            if out_of_room and not sent.max_tokens:
                raise self._unavailable(out_of_room, endpoint)  # The server takes no higher limit.
            try:
                reply = self._with_retries(self._provider(endpoint), sent)
                break
            except RequestFailedError as failure:
                if step := remedy(failure, sent, tried):
                    tried.add(step)
                elif failure.is_overflow:
                    raise self._overflow(failure, sent) from None
                elif failure.kind == "no_room" and not out_of_room and self._has_more_room(request, sent):
                    out_of_room = failure
                else:
                    raise self._unavailable(failure, endpoint) from None
        for step in sorted(tried - known):
            self._adaptations.append(f"{model}: {step}")
            self._notify(f"{model}: {step}")
        return reply

    def _with_retries(self, provider: Provider, request: Request) -> Reply:
        from tenacity import Retrying, retry_if_exception_type

        def tell_of_long_pause(state: "RetryCallState") -> None:
            if state.upcoming_sleep >= 5:
                self._say_once("the server is limiting or failing requests, so debugloop waits and retries")

        retrying = Retrying(
            retry=retry_if_exception_type(RequestFailedError),
            stop=lambda state: state.attempt_number >= _failure_of(state).attempts,
            wait=_pause,
            before_sleep=tell_of_long_pause,
            sleep=self._budget.sleep,
            reraise=True,
        )
        return retrying(self._attempt, provider, request)

    def _attempt(self, provider: Provider, request: Request) -> Reply:
        self._budget.check(request.model)  # An attempt that failed may have been billed.
        call = Call(purpose=request.purpose, model=request.model, messages=request.turns)
        completion, started, is_owed = Completion(), time.monotonic(), True
        try:
            provider.complete(request, completion, lambda: self._budget.check_arriving(request, completion))
            return _reply_in(completion, request)
        except BaseException as error:
            call.error = self._mask(str(error)) or "interrupted"
            if isinstance(error, RequestFailedError) and error.kind not in ("stalled", "broken", "garbled"):
                is_owed = bool(completion.is_whole or completion.characters or completion.prompt_tokens)
            raise
        finally:
            call.seconds = round(time.monotonic() - started, 3)
            call.reply, call.reply_id = self._mask(completion.text or ""), completion.id
            if is_owed:
                self._budget.charge(call, request, completion)
                self._learn_from_bill(call, request.estimated_tokens)
            append_call(self._log, call)
            if is_cut_off(completion.reason):
                self._make_room(request, completion)

    def _make_room(self, request: Request, cut_off: Completion) -> None:
        """Doubles the model's limit for later requests, as far as its window allows."""
        used = max(cut_off.completion_tokens, request.max_tokens or 0)
        window = self.window if request.model == self.model else context_window(self._settings, request.model)
        free = window - (cut_off.prompt_tokens or request.estimated_tokens)
        if 0 < used < free and request.purpose != "check" and not self._chat_model:
            self._room[request.model] = min(free, max(2 * used, _LEAST_MORE_ROOM))

    def _has_more_room(self, request: Request, sent: Request) -> bool:
        """A limit that the user or the caller chose is never raised."""
        return not request.max_tokens and self._room.get(request.model, 0) > (sent.max_tokens or 0)

    def _learn_from_bill(self, call: Call, estimate: int) -> None:
        if call.cost_usd is None and (tokens := self._budget.cap.unpriced_tokens):
            self._say_once(
                f"the price of {call.model} is unknown, so its cap is {tokens:,} tokens; "
                f"for a cap in dollars, {NAME_THE_PRICE}"
            )
        if estimate > _SMALLEST_WINDOW and call.prompt_tokens < 0.6 * estimate:
            self._say_once(
                "the server counted far fewer prompt tokens than were sent, so it may be cutting prompts; "
                "raise its context length, or set context_window"
            )
            if call.prompt_tokens >= _SMALLEST_WINDOW and call.model == self.model:
                self._learnt_window = min(self.window, call.prompt_tokens)

    def _overflow(self, failure: RequestFailedError, request: Request) -> ContextOverflowError:
        self._room.pop(request.model, None)  # Some servers count the reply's limit against the window.
        if request.model == self.model:
            stated, window = failure.stated_window, self.window
            guessed = max(1, min(window, request.estimated_tokens) * 3 // 4)
            self._learnt_window = stated if stated and stated < window else guessed
        return ContextOverflowError(f"the prompt is too long for {request.model}: {self._mask(str(failure))}")

    def _unavailable(self, failure: RequestFailedError, endpoint: Endpoint | None) -> ModelUnavailableError:
        advice = "check the chat model's credentials"
        if endpoint:
            advice = f"{'check' if endpoint.key else 'set'} {self._settings.api_key_env}"
        return ModelUnavailableError(self._mask(failure.explained(str(endpoint or self.model), advice)))

    def _main_model(self) -> str:
        if not self.model:
            endpoint, names = choose_endpoint(self._settings), []
            # If the list fails, the request itself will show what is wrong, or the server takes any name.
            with suppress(RequestFailedError):
                listed = self._provider(endpoint).models(self._budget.check_time)
                names = [name for name in listed if name and "embed" not in name.lower()]
            if len(names) > 1 and DEFAULT_MODEL not in names:
                choices = self._mask(headline(", ".join(names), 300))
                raise ModelUnavailableError(
                    f"{endpoint} serves several models; choose with --model: {choices}"
                )
            self.model = names[0] if len(names) == 1 else DEFAULT_MODEL
        return self.model

    def _endpoint(self, model: str) -> Endpoint | None:
        """None for the caller's chat model. An embedded model's server is started here."""
        if source := embedded_source(model):
            return embedded_endpoint(source, context_window(self._settings, model), self._budget.check_time)
        return None if self._chat_model else choose_endpoint(self._settings, model)

    def _provider(self, endpoint: Endpoint | None) -> Provider:
        if not endpoint:
            from .providers.chat_model import ChatModel

            assert self._chat_model
            return ChatModel(self._chat_model)
        provider: Provider = resolve_name(PROVIDERS[endpoint.provider])(endpoint)
        return provider

    def _mask(self, text: str) -> str:
        return _encodable(self._masker.mask(text))

    def _say_once(self, notice: str) -> None:
        if notice not in self._said:
            self._said.add(notice)
            self._notify(notice)


def _reply_in(completion: Completion, request: Request) -> Reply:
    """RequestFailedError for what is no try at the task, so that an outage never looks like a failed fix."""
    if failure := failure_in(completion.reason, completion.refusal):
        raise failure
    text, cut_off = without_thinking(_encodable(completion.text or "")), is_cut_off(completion.reason)
    # The check leaves a model too little room on purpose.
    if cut_off and not text.strip() and request.purpose != "check":
        raise RequestFailedError("no_room", "the output limit was reached before the answer began")
    if completion.text is None and not cut_off:
        raise RequestFailedError("transient", "its answer holds no text")
    return Reply(text, cut_off)


def _pause(state: "RetryCallState") -> float:
    """As long as the server said, or else twice as long each time."""
    from tenacity import wait_exponential

    failure = _failure_of(state)
    doubling = wait_exponential(multiplier=1 if failure.kind == "rate_limit" else 0.25, max=30)
    return doubling(state) if failure.wait is None else failure.wait


def _failure_of(state: "RetryCallState") -> RequestFailedError:
    failure = state.outcome and state.outcome.exception()
    assert isinstance(failure, RequestFailedError)
    return failure


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
