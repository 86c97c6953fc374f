"""A mock model on the loopback address, which speaks the four APIs that the agents use."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LAST_WORDS, CALL = "The mock has finished.", "call_mock_1"
READ, WRITTEN = 1000, 50  # tokens, for each request
# For each status: Anthropic's, OpenAI's and Google's name for it, and the message.
ERRORS = {
    400: (
        "invalid_request_error",
        "context_length_exceeded",
        "INVALID_ARGUMENT",
        "prompt is too long: 1000429 tokens > 1000000 maximum",
    ),
    401: ("authentication_error", "invalid_api_key", "UNAUTHENTICATED", "The key is not valid."),
    429: ("rate_limit_error", "insufficient_quota", "RESOURCE_EXHAUSTED", "You are over quota."),
}
OTHER_ERROR = ("api_error", "server_error", "UNKNOWN", "The mock says no.")
# Tools with which a file can be made, the best first.
TOOLS = ("Write", "write", "write_file", "create", "exec_command", "shell_command")
SUBAGENT_TOOLS, ERRAND = ("Agent", "task", "subagent"), "A subagent's errand."


class Model(ThreadingHTTPServer):
    """Has the agent make the file that `file()` names, and then ends the conversation.

    While `status` is set, each request is answered with that error. With `delegates`, a subagent
    makes the file. With `cut_off`, its last `words` end at the limit on output tokens.
    """

    def __init__(self, file):
        super().__init__(("127.0.0.1", 0), _Request)
        self.file, self.status = file, None
        self.delegates = self.cut_off = False
        self.answers, self.words = 0, LAST_WORDS
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def error_for(self, called):
        return self.status

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Request(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.send(404, "{}")

    do_HEAD = do_CONNECT = do_GET  # it is the agents' proxy too, and passes nothing on

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        path = self.path.partition("?")[0]
        apis = {
            "/messages": self.anthropic,
            "/chat/completions": self.chat,
            "/responses": self.openai,
            "enerateContent": self.google,
        }
        api = next((api for end, api in apis.items() if path.endswith(end)), None)
        if not api:
            return self.send(404, "{}")
        self.body = json.loads(raw)
        called = CALL in raw or '"functionResponse"' in raw
        if status := self.server.error_for(called):
            return self.refuse(status, api)
        self.server.answers += 1
        tools = SUBAGENT_TOOLS if self.server.delegates and ERRAND not in raw else TOOLS
        return api(None if called else self.tool_call(tools))

    def refuse(self, status, api):
        anthropic, openai, google, message = ERRORS.get(status, OTHER_ERROR)
        error = {"type": openai, "code": openai}
        if api == self.anthropic:
            error = {"type": anthropic}
        elif api == self.google:
            error = {"code": status, "status": google}
        self.send(status, json.dumps({"type": "error", "error": error | {"message": message}}))

    def tool_call(self, tools):
        """The name and arguments of an offered tool that makes the file, if there is one."""
        offered = {}
        for entry in self.body.get("tools") or []:
            for tool in entry.get("functionDeclarations") or [entry.get("function", entry)]:
                names = "input_schema", "parameters", "parametersJsonSchema"
                schema = next((tool[name] for name in names if name in tool), {})
                offered[tool.get("name")] = schema.get("properties", {})
        name = next((name for name in tools if name in offered), None)
        if not name:
            return None
        file = self.server.file()
        values = dict.fromkeys(("file_path", "filePath", "path"), str(file))
        values |= dict.fromkeys(("content", "file_text"), "hello\n")
        values |= dict.fromkeys(("command", "cmd"), f"echo hello > {file.name}")
        values |= dict.fromkeys(("prompt", "description"), ERRAND) if tools != TOOLS else {}
        kind = "general-purpose" if name == "Agent" else "general"
        values |= dict.fromkeys(("subagent_type", "agent"), kind)
        return name, {key: value for key, value in values.items() if key in offered[name]}

    def ending(self, usual, cut_off):
        return cut_off if self.server.cut_off else usual

    def anthropic(self, call):
        block = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": self.server.words}
        if call:
            block = {"type": "tool_use", "id": CALL, "name": call[0], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        message = {
            "id": f"msg_{self.server.answers}",
            "type": "message",
            "role": "assistant",
            "content": [],
            "model": self.body["model"],
            "usage": {"input_tokens": READ, "output_tokens": 1},
        }
        stop = {"stop_reason": "tool_use" if call else self.ending("end_turn", "max_tokens")}
        self.stream(
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": {"output_tokens": WRITTEN}},
            {"type": "message_stop"},
        )

    def chat(self, call):
        said = {"role": "assistant", "content": self.server.words}
        if call:
            function = {"name": call[0], "arguments": json.dumps(call[1])}
            calls = [{"index": 0, "id": CALL, "type": "function", "function": function}]
            said = {"role": "assistant", "tool_calls": calls}
        head = {"id": "chat_1", "created": 1, "model": self.body["model"]}
        usage = {"prompt_tokens": READ, "completion_tokens": WRITTEN}
        last = head | {"usage": usage | {"total_tokens": READ + WRITTEN}}
        end = {"index": 0, "finish_reason": "tool_calls" if call else self.ending("stop", "length")}
        if not self.body.get("stream"):
            return self.send(200, json.dumps(last | {"choices": [end | {"message": said}]}))
        return self.stream(
            head | {"choices": [{"index": 0, "delta": said}]},
            last | {"choices": [end | {"delta": {}}]},
            end="data: [DONE]\n\n",
        )

    def openai(self, call):
        content = [{"type": "output_text", "text": self.server.words}]
        item = {"type": "message", "id": "msg_1", "role": "assistant", "content": content}
        if call:
            item = {"type": "function_call", "id": "fc_1", "call_id": CALL, "name": call[0]}
            item["arguments"] = json.dumps(call[1])
        usage = {"input_tokens": READ, "output_tokens": WRITTEN, "total_tokens": READ + WRITTEN}
        response = {"id": "resp_1", "usage": usage}
        end = "completed" if call else self.ending("completed", "incomplete")
        if end == "incomplete":
            response["incomplete_details"] = {"reason": "max_output_tokens"}
        self.stream(
            {"type": "response.created", "response": {"id": "resp_1"}},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": f"response.{end}", "response": response},
        )

    def google(self, call):
        part = {"text": self.server.words}
        if call:
            part = {"functionCall": {"name": call[0], "args": call[1]}}
        usage = {"promptTokenCount": READ, "candidatesTokenCount": WRITTEN}
        end = "STOP" if call else self.ending("STOP", "MAX_TOKENS")
        reply = {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": end}],
            "usageMetadata": usage | {"totalTokenCount": READ + WRITTEN},
        }
        return self.stream(reply) if "stream" in self.path else self.send(200, json.dumps(reply))

    def stream(self, *events, end=""):
        text = "".join(
            (f"event: {event['type']}\n" if "type" in event else "")
            + f"data: {json.dumps(event)}\n\n"
            for event in events
        )
        self.send(200, text + end, "text/event-stream")

    def send(self, status, text, kind="application/json"):
        with suppress(OSError):  # the agent may have gone
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())
