"""Recognises credentials in text, so that none is printed or stored."""

import os
import re

_USER_INFO = re.compile(r"(?<=://)[^\s/]*@")
_SECRET_QUERY = re.compile(
    r"(?i)(?<=[?&;])([\w.-]*(?:password|passwd|pwd|token|secret|key|signature)[\w.-]*)=[^&;\s]*"
)
_SECRET_ENTRY = re.compile(  # in a printed dict
    r"(?i)(['\"][\w.-]*(?:password|passwd|secret|token|api_?key)['\"]: ?(['\"])).+?(?=\2)"
)
# Narrower than those above, for a model, in which other text must stay as it is.
PASSWORD = re.compile(
    r"(://[^\s/:@]*:|[?&; ](?i:password|passwd|pwd)=)"
    r"((?<=:)(?!\d+[/?])[^\s\"']+(?=@)|(?<==)[^&;\s]+)"
)
_SECRET_NAME = re.compile(
    r"(?i)(^|_)((API|ACCESS|PRIVATE|ACCOUNT)_?KEY|TOKEN|CREDENTIALS?|PASS)($|_)|SECRET|PASSW|_PWD$"
)


def environment_secrets() -> dict[str, str]:
    """Return the environment variables that are named as secrets, with their values stripped."""
    values = {name: os.environ.get(name, "") for name in os.environ if _SECRET_NAME.search(name)}
    return {name: value.strip() for name, value in values.items() if could_be_secret(value.strip())}


def could_be_secret(value: str) -> bool:
    """Return whether `value` is long enough that no category or name equals it by chance."""
    return len(value) >= (12 if value.isalpha() or value.isdigit() else 6)


def redact(text: str) -> str:
    """Return `text` without the credentials of any URI, or any secret from the environment."""
    if len(text) < 6:
        return text
    text = _SECRET_QUERY.sub(r"\1=***", _USER_INFO.sub("", text))
    text = _SECRET_ENTRY.sub(r"\1***", text)
    for secret in environment_secrets().values():
        text = text.replace(secret, "***")
    return PASSWORD.sub(r"\1***", text)


URI_CREDENTIALS = re.compile(r"(?<=://)[^/].*@", re.DOTALL)


def without_credentials(uri: str) -> str:
    """Return a store's URI for showing, even if its password is not well formed."""
    return redact(URI_CREDENTIALS.sub("", uri))
