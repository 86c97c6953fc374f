"""Whether an agent's error is the model's service refusing, which is no fault of the task's."""

from __future__ import annotations

import re

from .facts import Erred

# Where a message gives a status. A bare number elsewhere may be a count of tokens or a line.
_STATUS = (
    r"(?i)(?:^|\bstatus(?: ?code)?\W{1,3}|\bHTTP |\berror:? \(?|\"code\": ?|rejected \()"
    r"([45]\d\d)(?![\d.,]\d|\w| tokens)"
)
# The agents' own names for what is wrong with an account or its credentials, whatever the status.
_ACCOUNT_CODES = {
    *("authentication_failed", "billing_error", "oauth_org_not_allowed", "account_on_hold"),
    *("verification_required", "cloud_credential_error", "org_disabled_credential"),
    "five_hour_line_reached",
    *("ProviderAuthError", "provider.auth", "provider.quota", "provider.chatgpt-limit"),
    *("provider.free-limit", "provider.go-limit"),
    *("provider.budget-limit", "provider.model-budget-limit"),
}
# Their names for other refusals, which count where there is no status.
_CODES = {
    *("rate_limit", "server_error", "overloaded", "authentication", "authorization", "quota"),
    *("provider.rate-limit", "provider.transport", "provider.internal", "provider.timeout"),
    *("FatalAuthenticationError", "TerminalQuotaError", "RetryableQuotaError"),
}
# Some services answer these with 400.
_ACCOUNT = (
    r"(?i)usage limit|(?:hit|reached) your [\w -]{0,30}limit|(?:hour|daily|weekly) limit reached"
    r"|quota|credit balance|(?:out of|insufficient) (?:credits|balance|funds|extra usage)"
    r"|spend(?:ing)? (?:cap|limit)|API key (?:not valid|expired)|(?:invalid|incorrect) API key"
    r"|with your ChatGPT plan, upgrade|free tier (?:has been|was) discontinued"
    r"|disabled organi[sz]ation|(?:organi[sz]ation|account) (?:has been|is) "
    r"(?:disabled|deactivated|suspended|on hold)"
)
_SERVICE = (
    r"(?i)rate.?limit|too many requests|overloaded|high demand|at capacity|resource.exhausted"
    r"|service unavailable|internal server error|bad gateway|gateway time"
    r"|unauthori[sz]ed|authentication|not logged in|(?:log|sign) ?in again|run /login"
    r"|token (?:has expired|could not be refreshed)|credentials expired|refresh failed|no API key"
    r"|connection (?:error|failed|refused|reset|closed)|(?:unable to|cannot|could not) connect"
    r"|fetch failed|error sending request|stream disconnected|network error|socket hang up"
    r"|reading the server response|socket connection was closed|^terminated$"
    r"|request timed out|\bE(?:CONNREFUSED|CONNRESET|NOTFOUND|TIMEDOUT|AI_AGAIN|NETUNREACH)\b"
)
# A stream may break off for these too, and no wait mends them.
_TASK = r"(?i)context.(?:window|length)|prompt is too long|max_output_tokens|content.filter"
# Qwen gives these two errors without the brackets, and adds advice after those of a 429.
_BARE = ("Qwen OAuth quota exceeded:", "Qwen OAuth free tier has been discontinued")
_ADVICE = ("\nPlease wait and try again", "\nPossible quota limitations")


def is_refusal(error: Erred) -> bool:
    if error.codes & _ACCOUNT_CODES:
        return True
    if re.search(_ACCOUNT, error.text) and not re.search("(?i)disk quota", error.text):
        return True
    found = re.search(_STATUS, error.text)
    if status := error.status or (found and int(found[1])):
        return status in (401, 402, 403, 408, 429) or 500 <= status <= 599
    if re.search(_TASK, error.text):
        return False
    return bool(error.codes & _CODES or re.search(_SERVICE, error.text))


def is_api_error(answer: str) -> bool:
    """Whether the whole answer is `[API Error: ...]`, as which some agents pass an error off."""
    if answer.startswith(_BARE):
        return True
    if not answer.startswith("[API Error: "):
        return False
    depth = 0
    for bracket in re.finditer(r"[][]", answer):
        depth += 1 if bracket[0] == "[" else -1
        if depth == 0:
            rest = answer[bracket.end() :]
            return not rest or rest.startswith(_ADVICE)
    return answer.endswith("]")
