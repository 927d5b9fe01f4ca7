"""Each provider's wire format, as its documents give it. None of this was recorded from the real service."""

import json
from dataclasses import dataclass

from scripted import Events, Raw, chunks, content_of, halves

KEY = "key-4711-of-the-vendor"


@dataclass
class Bill:
    """`fresh` and `answer` leave out the tokens that the other fields count."""

    fresh: int = 1000
    cached: int = 0
    stored: int = 0
    answer: int = 100
    reasoning: int = 0

    @property
    def prompt(self):
        return self.fresh + self.cached + self.stored

    @property
    def output(self):
        return self.answer + self.reasoning


def failed(status, message, headers=None, **fields):
    return Raw(status, {"error": {"message": message, **fields}}, headers or {})


class OpenAI:
    settings = {"profile": "openai", "model": "gpt-6.2-sol"}
    variable, path, key_header = "OPENAI_API_KEY", "/v1/chat/completions", "authorization"
    fields = {"model", "messages", "response_format", "temperature", "reasoning_effort", "max_tokens"}
    fields |= {"stream", "stream_options", "store", "prompt_cache_options"}
    reasons = {"done": "stop", "limit": "length", "filter": "content_filter"}
    wrong_key = failed(401, "Incorrect API key provided", code="invalid_api_key")
    no_credit = failed(429, "You exceeded your current quota", code="insufficient_quota")
    busy = failed(429, "Rate limit reached", {"retry-after": "7"}, code="rate_limit_exceeded")
    down = failed(500, "The server had an error", type="server_error")
    too_long = failed(400, "Your input exceeds the limit", code="context_length_exceeded")

    def reply(self, text, end="done", bill=None, streams=True):
        """A script's entry, which refuses a request that the service would refuse."""

        def answer(request):
            if request["path"] != self.path:
                return failed(404, "no such path")
            if KEY not in request["headers"].get(self.key_header, ""):
                return self.wrong_key
            if (unknown := request.keys() - self.fields - {"headers", "path"}) or None in request.values():
                return failed(400, f"unknown or null fields: {unknown}")
            if objection := self.objection(request):
                return failed(400, objection)
            head = {"id": "reply-1", "model": request["model"], "usage": self.usage(bill or Bill())}
            whole = head | self.body(text, self.reasons[end])
            return Events(self.events(request, whole)) if streams and request["stream"] else Raw(body=whole)

        return answer

    def objection(self, request):
        return "" if request.get("store") is False else "the code might be kept"

    def events(self, request, whole):
        return chunks(request, whole)

    def prompt(self, request):
        return [(each["role"], content_of(each)) for each in request["messages"]]

    def schema(self, request):
        return request["response_format"]["json_schema"]["schema"]

    def body(self, text, reason):
        return {"choices": [{"message": {"role": "assistant", "content": text}, "finish_reason": reason}]}

    def usage(self, bill, read="prompt_tokens", written="completion_tokens"):
        return {
            read: bill.prompt,
            written: bill.output,
            "total_tokens": bill.prompt + bill.output,
            f"{read}_details": {"cached_tokens": bill.cached, "cache_write_tokens": bill.stored},
            f"{written}_details": {"reasoning_tokens": bill.reasoning},
        }


class Azure(OpenAI):
    settings = {"profile": "azure", "model": "ours", "api_version": "2024-10-21"}
    variable, key_header = "AZURE_OPENAI_API_KEY", "api-key"
    path = "/openai/deployments/ours/chat/completions?api-version=2024-10-21"


class XAI(OpenAI):
    settings = {"api_key_env": "XAI_API_KEY", "model": "grok-4.7"}
    variable = "XAI_API_KEY"
    wrong_key = Raw(
        400, {"code": "Client specified an invalid argument", "error": "Incorrect API key provided"}
    )

    def usage(self, bill):
        return super().usage(bill) | {"completion_tokens": bill.answer}


class Gemini(OpenAI):
    settings = {"profile": "gemini", "model": "gemini-3.8-flash"}
    variable = "GEMINI_API_KEY"
    fields = OpenAI.fields - {"store"}
    reasons = OpenAI.reasons | {"filter": "content_filter: RECITATION"}
    wrong_key = Raw(
        400, [{"error": {"code": 400, "message": "API key not valid. Please pass a valid API key."}}]
    )
    no_credit = Raw(429, [{"error": {"code": 429, "message": "Your prepayment credits are depleted."}}])
    busy = Raw(
        429, [{"error": {"code": 429, "message": "Quota exceeded", "details": [{"retryDelay": "7s"}]}}]
    )
    down = Raw(503, [{"error": {"code": 503, "message": "The model is overloaded."}}])
    too_long = Raw(400, [{"error": {"code": 400, "message": "The input token count exceeds the maximum"}}])

    def objection(self, request):
        return ""

    def usage(self, bill):
        usage = super().usage(bill) | {"completion_tokens": bill.answer}
        del usage["completion_tokens_details"]
        return usage


class OpenRouter(OpenAI):
    settings = {"profile": "openrouter", "model": "maker/unlisted"}
    variable = "OPENROUTER_API_KEY"
    no_credit = failed(402, "Insufficient credits", code=402)
    busy = failed(
        402, "Wait", {"Retry-After": "7"}, code=402, metadata={"limit_source": "openrouter_in_flight_budget"}
    )
    down = failed(200, "Provider returned error", code=502)
    too_long = failed(400, "Provider returned error", code=400, metadata={"raw": "prompt is too long"})

    def usage(self, bill):
        return super().usage(bill) | {
            "cost": ((bill.prompt - 0.9 * bill.cached) * 2 + bill.output * 10) / 1e6
        }


class Responses(OpenAI):
    settings = OpenAI.settings | {"provider": "responses"}
    path = "/v1/responses"
    fields = {"model", "input", "store", "text", "temperature", "reasoning", "max_output_tokens"}
    fields |= {"stream", "prompt_cache_options"}
    reasons = {"done": None, "limit": "max_output_tokens", "filter": "content_filter"}
    down = Raw(
        body={"status": "failed", "output": [], "error": {"code": "server_error", "message": "Failed"}}
    )

    def events(self, request, whole):
        yield {"type": "response.created", "response": {"id": whole["id"], "status": "in_progress"}}
        yield {"type": "keepalive"}
        for message in whole["output"][1:]:
            for part in halves(message["content"][0]["text"]):
                yield {"type": "response.output_text.delta", "delta": part}
        yield {"type": f"response.{whole['status']}", "response": whole}

    def prompt(self, request):
        return [(each["role"], content_of(each)) for each in request["input"]]

    def schema(self, request):
        return request["text"]["format"]["schema"]

    def body(self, text, reason):
        thought = {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Hm."}]}
        said = [{"type": "message", "content": [{"type": "output_text", "text": text}]}] if text else []
        state = {"status": "incomplete", "incomplete_details": {"reason": reason}} if reason else {}
        return {"status": "completed", "error": None, "output": [thought, *said]} | state

    def usage(self, bill):
        return super().usage(bill, "input_tokens", "output_tokens")


class Anthropic(OpenAI):
    settings = {"profile": "anthropic", "model": "claude-sonnet-4-6"}
    variable, path, key_header = "ANTHROPIC_API_KEY", "/v1/messages", "x-api-key"
    fields = {"model", "messages", "system", "max_tokens", "output_config", "temperature", "stream"}
    reasons = {"done": "end_turn", "limit": "max_tokens", "filter": "refusal"}
    wrong_key = failed(401, "invalid x-api-key", type="authentication_error")
    no_credit = failed(400, "Your credit balance is too low to access the API.", type="invalid_request_error")
    busy = failed(429, "Rate limited", {"retry-after": "7"}, type="rate_limit_error")
    down = failed(529, "Overloaded", type="overloaded_error")
    too_long = failed(400, "prompt is too long: 9000 tokens > 8000 maximum", type="invalid_request_error")

    def objection(self, request):
        form = json.dumps(request.get("output_config"))
        rules = {
            "anthropic-version is required": "anthropic-version" in request["headers"],
            "max_tokens is required": "max_tokens" in request,
            "unexpected role": all(each["role"] != "system" for each in request["messages"]),
            "at most 4 blocks with cache_control": json.dumps(request).count('"cache_control"') <= 4,
            "bounds are not supported": not any(word in form for word in ('"maximum"', '"maxItems"')),
        }
        return ", ".join(rule for rule, is_kept in rules.items() if not is_kept)

    def events(self, request, whole):
        opening = {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
        yield {"type": "message_start", "message": whole | opening}
        for index, block in enumerate(whole["content"]):
            kind = block["type"]
            yield {"type": "content_block_start", "index": index, "content_block": block | {kind: ""}}
            yield {"type": "ping"}
            for part in halves(block[kind]):
                delta = {"type": f"{kind}_delta", kind: part}
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        usage = {"output_tokens": whole["usage"]["output_tokens"]}
        yield {"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": usage}
        yield {"type": "message_stop"}

    def prompt(self, request):
        turns = [{"role": "system", "content": request["system"]}, *request["messages"]]
        return [(each["role"], content_of(each)) for each in turns]

    def schema(self, request):
        return request["output_config"]["format"]["schema"]

    def body(self, text, reason):
        said = [{"type": "text", "text": text}] if text else []
        return {"content": [{"type": "thinking", "thinking": "Hm."}, *said], "stop_reason": reason}

    def usage(self, bill):
        cache = {"cache_read_input_tokens": bill.cached, "cache_creation_input_tokens": bill.stored}
        return {"input_tokens": bill.fresh, "output_tokens": bill.output} | cache


VENDORS = [OpenAI(), Azure(), XAI(), Gemini(), OpenRouter(), Responses(), Anthropic()]
