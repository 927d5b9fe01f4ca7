"""The one way to ask a model. Importing this and building a client is cheap and connects to nothing."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from tenacity import RetryCallState, Retrying, retry_if_exception_type

from ..errors import ModelUnavailableError
from ..files import shipped
from ..masking import Masker
from ..session.usage import Usage
from ..settings import Settings
from ..text import headline
from .budget import Budget
from .calls import Call, Message, append_call
from .completion import Completion, chat_models, read_completion
from .dialect import Adaptation, adapted, remedy
from .embedded import embedded_endpoint
from .endpoint import DEFAULT_MODEL, Endpoint, choose_endpoint, choose_model, embedded_source
from .faults import RequestFailedError, explained, is_hopeless, next_wait
from .pricing import context_window, price
from .structured import BadReplyError, T, read_object, strict_schema, without_thinking

if TYPE_CHECKING:
    from .connection import Connection

__all__ = ["BadReplyError", "ContextOverflowError", "Message", "ModelClient", "Reply"]

EMBEDDED_OUTPUT_TOKENS = 512
EMBEDDED_TEMPERATURE = 0.0
_SMALLEST_WINDOW = 1000


class ContextOverflowError(Exception):
    """The prompt does not fit. The client's `window` is now lower: pack again and retry."""


@dataclass(frozen=True)
class Reply:
    text: str
    cut_off: bool


class ModelClient:
    """Masks, sends, retries, charges and logs every request of one run.

    `usage` and `adaptations` are updated in place, and the caps count from construction. Asking raises
    ModelUnavailableError, BudgetExhaustedError, CancelledError or ContextOverflowError.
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
    ) -> None:
        self.model = choose_model(settings)
        """Empty until the first request if only a server was named."""
        self.embedded = bool(embedded_source(self.model))
        if settings.consult_model:
            choose_model(settings, settings.consult_model)
        self._settings, self._log, self._notify = settings, log, notify
        self._maskers = Masker([os.environ.get(settings.api_key_env, "")]), masker
        self._adaptations = [] if adaptations is None else adaptations
        self._budget = Budget(settings, usage, cancel)
        self._connections: dict[Endpoint, Connection] = {}
        self._lock = threading.Lock()
        self._said: set[str] = set()
        self._learnt_window: int | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            while self._connections:
                self._connections.popitem()[1].close()

    @property
    def window(self) -> int:
        """How many tokens the main model can take, prompt and reply together."""
        return self._learnt_window or context_window(self._settings, self.model)

    def warm_up(self) -> None:
        """Do the slow imports now, on any thread. Starts and connects to nothing."""
        from . import connection  # noqa: F401

        if not self.embedded:
            self._connection(choose_endpoint(self._settings))
            price(self._settings, 0, 0, model=self.model)

    def check_budget(self) -> None:
        settings = self._settings
        self._budget.check(free=self.embedded or settings.input_price == settings.output_price == 0)

    def text(
        self,
        purpose: str,
        messages: Sequence[Message],
        *,
        model: str = "",
        temperature: float | None = None,
        max_tokens: int = 0,
    ) -> Reply:
        """`temperature` and `max_tokens` are hints for the embedded model; the settings win over them."""
        return self._ask(purpose, messages, model, temperature, max_tokens, {})

    def structured(
        self, purpose: str, messages: Sequence[Message], schema: type[T], *, max_tokens: int = 0
    ) -> T:
        """One call, whose reply is read leniently; BadReplyError if that fails."""
        form = {"name": purpose, "strict": True, "schema": strict_schema(schema)}
        extras = {"response_format": {"type": "json_schema", "json_schema": form}}
        reply = self._ask(purpose, messages, "", None, max_tokens, extras)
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
        where = "on this machine" if self.embedded else f"at {choose_endpoint(self._settings)}"
        return f"{self.model} answers {where}"

    def _ask(
        self,
        purpose: str,
        messages: Sequence[Message],
        model: str,
        temperature: float | None,
        max_tokens: int,
        extras: dict[str, Any],
    ) -> Reply:
        self.check_budget()
        settings = self._settings
        model = choose_model(settings, model) if model else self._main_model()
        if source := embedded_source(model):
            endpoint = embedded_endpoint(source, context_window(settings, model), self._budget.check_time)
            temperature, max_tokens = (
                temperature or EMBEDDED_TEMPERATURE,
                max_tokens or EMBEDDED_OUTPUT_TOKENS,
            )
        else:
            endpoint, temperature, max_tokens = choose_endpoint(settings), None, 0
        limit = "max_completion_tokens" if endpoint.is_openai else "max_tokens"
        optional = {
            "temperature": temperature if settings.temperature is None else settings.temperature,
            "reasoning_effort": settings.reasoning_effort or None,
            limit: settings.max_output_tokens or max_tokens or None,
        }
        masked = [{"role": item["role"], "content": self._mask(item["content"])} for item in messages]
        request = {"model": model, "messages": masked, **extras}
        request |= {name: value for name, value in optional.items() if value is not None}
        return self._negotiate(endpoint, purpose, request)

    def _negotiate(self, endpoint: Endpoint, purpose: str, request: dict[str, Any]) -> Reply:
        """Send the request in the form that this server takes. Only a form that worked is remembered."""
        model = request["model"]
        known = {step for step in Adaptation if f"{model}: {step}" in self._adaptations}
        tried = set(known)
        while True:
            sent = adapted(request, tried)
            try:
                reply = self._retrying()(self._attempt, endpoint, purpose, sent)
            except RequestFailedError as failure:
                if step := remedy(failure, sent, tried):
                    tried.add(step)
                    continue
                if failure.is_overflow:
                    raise self._overflow(failure, sent) from None
                raise ModelUnavailableError(
                    self._mask(explained(failure, endpoint, self._settings))
                ) from None
            for step in sorted(tried - known):
                self._adaptations.append(f"{model}: {step}")
                self._notify(f"{model}: {step}")
            return reply

    def _retrying(self) -> Retrying:
        def announce(state: RetryCallState) -> None:
            if state.upcoming_sleep >= 5:
                self._say_once("the server is limiting or failing requests, so debugloop waits and retries")

        return Retrying(
            retry=retry_if_exception_type(RequestFailedError),
            stop=is_hopeless,
            wait=next_wait,
            sleep=self._budget.sleep,
            before_sleep=announce,
            reraise=True,
        )

    def _attempt(self, endpoint: Endpoint, purpose: str, request: dict[str, Any]) -> Reply:
        call = Call(purpose=purpose, model=request["model"], messages=request["messages"])
        # The embedded model is slow and may have a queue, but it never stalls.
        seconds = self._settings.max_time if embedded_source(call.model) else self._settings.request_timeout
        connection = self._connection(endpoint)
        started = time.monotonic()
        try:
            completion = read_completion(connection.send(purpose, request, seconds, self._budget.check_time))
            call.reply, call.reply_id = self._mask(completion.text), completion.id
            self._charge(call, completion, _tokens_in(request))
        except BaseException as error:
            call.error = self._mask(str(error)) or "interrupted"
            raise
        finally:
            call.seconds = round(time.monotonic() - started, 3)
            append_call(self._log, call)
        return Reply(without_thinking(_encodable(completion.text)), completion.cut_off)

    def _charge(self, call: Call, completion: Completion, estimate: int) -> None:
        call.prompt_tokens = completion.prompt_tokens or estimate
        call.completion_tokens = completion.completion_tokens or len(completion.text) // 4
        call.cached_tokens = min(completion.cached_tokens, call.prompt_tokens)
        counts = call.prompt_tokens, call.completion_tokens, call.cached_tokens
        # A deployment or an alias has any name, but its reply tells the model behind it.
        prices = (price(self._settings, *counts, name) for name in (call.model, completion.model) if name)
        call.cost_usd = next((cost for cost in prices if cost is not None), None)
        self._budget.charge(call)
        if call.cost_usd is None:
            self._say_once(
                f"the price of {call.model} is unknown, so only the caps on calls and time apply; "
                "set input_price and output_price to cap the cost"
            )
        if estimate > _SMALLEST_WINDOW and call.prompt_tokens < 0.6 * estimate:
            self._say_once(
                "the server counted far fewer prompt tokens than were sent, so it may be cutting prompts; "
                "raise its context length, or set context_window"
            )
            if call.prompt_tokens >= _SMALLEST_WINDOW and call.model == self.model:
                self._learnt_window = min(self.window, call.prompt_tokens)

    def _overflow(self, failure: RequestFailedError, request: dict[str, Any]) -> ContextOverflowError:
        if request["model"] == self.model:
            stated, window = failure.stated_window, self.window
            guessed = max(1, min(window, _tokens_in(request)) * 3 // 4)
            self._learnt_window = stated if stated and stated < window else guessed
        return ContextOverflowError(
            f"the prompt is too long for {request['model']}: {self._mask(str(failure))}"
        )

    def _main_model(self) -> str:
        if not self.model:
            endpoint, names = choose_endpoint(self._settings), []
            # If the list fails, the request itself will show what is wrong, or the server takes any name.
            with suppress(RequestFailedError):
                names = chat_models(
                    self._connection(endpoint).send("models", None, 3, self._budget.check_time)
                )
            if len(names) > 1 and DEFAULT_MODEL not in names:
                choices = self._mask(headline(", ".join(names), 300))
                raise ModelUnavailableError(
                    f"{endpoint} serves several models; choose with --model: {choices}"
                )
            self.model = names[0] if len(names) == 1 else DEFAULT_MODEL
        return self.model

    def _connection(self, endpoint: Endpoint) -> "Connection":
        from .connection import Connection

        with self._lock:
            if endpoint not in self._connections:
                self._connections[endpoint] = Connection(endpoint)
            return self._connections[endpoint]

    def _mask(self, text: str) -> str:
        for masker in self._maskers:
            text = masker.mask(text)
        return _encodable(text)

    def _say_once(self, notice: str) -> None:
        if notice not in self._said:
            self._said.add(notice)
            self._notify(notice)


def _tokens_in(request: dict[str, Any]) -> int:
    return sum(len(message["content"]) for message in request["messages"]) // 4


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
