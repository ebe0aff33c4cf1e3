"""Recognises credentials in text, so that none is printed or stored."""

import os
import re

_USER_INFO = re.compile(r"(?<=://)[^\s/]*@")
_SECRET_QUERY = re.compile(
    r"(?i)(?<=[?&;])([\w.-]*(?:password|passwd|pwd|token|secret|key|signature)[\w.-]*)=[^&;\s]*"
)
# Narrower than the two above, for a model, in which other text must stay as it is.
PASSWORD = re.compile(
    r"(://[^\s/:@]*:|[?&; ](?i:password|passwd|pwd)=)((?<=:)[^\s/]+(?=@)|(?<==)[^&;\s]+)"
)
_SECRET_NAME = re.compile(
    r"(?i)(^|_)((API|ACCESS|PRIVATE|ACCOUNT)_?KEY|TOKEN|CREDENTIALS?|PASS)($|_)|SECRET|PASSW|_PWD$"
)


def environment_secrets() -> dict[str, str]:
    """The variables that are named as secrets, unless their value could be an ordinary word."""
    values = {name: os.environ.get(name, "") for name in os.environ if _SECRET_NAME.search(name)}
    return {
        name: value
        for name, value in values.items()
        if len(value) >= (12 if value.isalpha() or value.isdigit() else 6)
    }


def redact(text: str) -> str:
    """`text` without the credentials of any URI in it, or any secret from the environment."""
    if len(text) < 6:
        return text
    text = _SECRET_QUERY.sub(r"\1=***", _USER_INFO.sub("", text))
    for secret in environment_secrets().values():
        text = text.replace(secret, "***")
    return PASSWORD.sub(r"\1***", text)
