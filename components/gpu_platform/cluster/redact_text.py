"""Taking credentials out of logs, messages and other free text, and leaving the words that name a fault."""

import re

REDACTED = "[redacted]"

_NAME = (
    r"(?:passw(?:or)?d|passphrase|[_-]pass|[_-]pwd|secret|token|credentials?|[_-]dsn|[_-]auth|\"auth|webhook[_-]?url"
    r"|(?:api|access|account|secret|private|client|licen[cs]e|signing|encryption|hmac|master|routing|service)"
    r"[ _-]?key(?:-data)?|(?-i:_KEY))"
)
_NAME_HINTS = ("pass", "pwd", "secret", "token", "credential", "dsn", "auth", "webhook", "key")
_QUOTE = r"""\\*+["']"""
# One that starts as our own mark does is passed over, so that redacting twice changes nothing.
_VALUE = r"""(?!\\*["']?\[redacted\])(?:\\"[^"\n]+(?=\\")|"(?:[^"\\\n]|\\.)++(?=")|'[^'\n]+(?=')|[^\s"'{\[][^\s"]*)"""
# "failed to fetch token: unexpected status" is a sentence, where "token: abc" is a setting.
_PROSE = r"(?-i:[A-Za-z][a-z]{0,14}:?[ ][\"\w])"


def _rule(hints: tuple[str, ...], kept: str, secret: str) -> tuple[tuple[str, ...], str]:
    return hints, f"(?i)({kept})({secret})"


_RULES = (
    _rule(("private key",), "", r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?s:.*?)(?:-----END [A-Z ]{0,40}-----|\Z)"),
    _rule(("@",), r"://[^/\s:]{0,256}:", r"[^\s/]{1,512}(?=@)|[^\s@]{1,64}(?=@(?!sha\d))"),
    _rule(("@",), r"""(?<![^\s="'])[\w.@-]{1,128}:""", r"[^\s/]{1,128}(?=@(?!sha\d)[\w.-]{1,253}:\d)"),
    _rule(("@",), r"""proxy=["']?[^\s:/]{1,128}:(?!//)""", r"\S{1,512}(?=@)"),
    _rule(("@",), "://", r"[\w-]{20,256}(?=@)"),
    _rule(
        ("authorization",), rf"authorization(?:{_QUOTE})?[:=] ?\[?(?:{_QUOTE})?+(?:[a-z]{{3,10}} )?", r"[\w.~+/=-]{12,}"
    ),
    _rule(("bearer",), r"\bbearer +", r"(?!(?:tokens?|auth[a-z]*|realm|error)(?![\w~+/-]|\.\w))[\w.~+/=-]{4,}"),
    _rule(("basic",), r"\bbasic +", r"(?!(?-i:[A-Za-z]?[a-z]{1,15})(?![\w~+/=-]))[\w.~+/=-]{4,}"),
    _rule(("cookie",), r"cookie: *", r"[^\s=]{1,99}=[^\n]*"),
    _rule(("value",), rf"{_NAME}(?:{_QUOTE})?,?\s{{1,40}}value: *|{_NAME}{_QUOTE}, ?{_QUOTE}value{_QUOTE}: ?", _VALUE),
    _rule(("pass",), r"passw(?:or)?d: +", _VALUE),
    _rule(_NAME_HINTS, rf"{_NAME}(?:{_QUOTE})?(?: ?=>? ?+|: *+(?!{_PROSE}))", _VALUE),
    _rule(("--",), rf"--[\w-]{{0,40}}?{_NAME} +(?!-)", _VALUE),
    _rule(("--",), rf"--[\w-]{{0,40}}?{_NAME}{_QUOTE}, ?(?!{_QUOTE}-)", _VALUE),
    _rule(("curl",), r"""\bcurl [^\n;|]{0,200}?(?<= )(?:-u|--user)[ =]?["']?[^\s:]{1,99}:""", _VALUE),
    _rule(("login",), r"\blogin [^\n;|]{0,200}?(?<= )-p +", _VALUE),
    _rule(("pwd",), ";pwd=", _VALUE),
    # After a mere space, only what looks random. A driver's script traces `pro attach TOKEN` on Ubuntu Pro.
    _rule(
        ("token", "pass", "licen", "attach"),
        r"\b(?:token|password|licen[cs]e:?|(?:pro|ua) attach) +",
        r"(?=[a-z]*\d)[a-z0-9+/=]{12,}+(?![\w:-]|\.\w)",
    ),
    _rule(("sig",), r"[?&](?:sig|[\w-]{0,10}signature)=", r"""[^\s&"'\[]+"""),
    _rule(("hooks",), r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/", r"[\w/-]+"),
    _rule(("eyj",), r"(?<![\w-])", r"(?-i:eyJ)[\w-]{8,}+\.[\w-]{4,}+(?:\.[\w-]*)?"),
    _rule(("akia", "asia", "aiza"), r"\b", r"(?-i:(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{35})"),
    _rule(
        ("hf_", "gthread_", "lilac_", "nvapi-", "gh", "github_pat_", "glpat-", "xox", "sk-", "ya29."),
        r"(?<![A-Za-z0-9])",
        r"(?-i:(?:hf_|gh[pousr]_)[A-Za-z0-9]{12}|(?:gthread_|lilac_sk_|nvapi-|github_pat_|glpat-|xox[a-z]-|ya29\.)[\w-]{6}"
        r"|(?<!-)sk-[\w-]{20})[\w-]*",
    ),
)
"""Words that must be in the text for a rule to match, which is far quicker to learn; then what to keep and to hide."""

_KEY_END = re.compile(r"^(?:[A-Za-z0-9+/=]{1,80}\r?\n){1,200}-----END [A-Z ]{0,30}PRIVATE KEY-----")
"""A log's tail can start in the middle of a key."""


def redact_log(tail: str) -> str:
    return redact_text(_KEY_END.sub(REDACTED, re.sub(r"\r++\n?", "\n", tail), count=1))


def redact_text(text: str) -> str:
    lowered = text.lower()
    for hints, pattern in _RULES:
        if any(hint in lowered for hint in hints):
            text = re.sub(pattern, _hide, text)
    return text


def _hide(match: re.Match[str]) -> str:
    opening = re.match(_QUOTE, match[2])
    return f"{match[1]}{opening[0] if opening else ''}{REDACTED}"
