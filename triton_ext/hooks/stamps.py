"""The plugin's settings as inductor saves them in a kernel's source, where a later release may find them.

A stamp is `KEY/DATA`. The key tells builds apart in the caches that go by source. The data is quoted JSON:
`{"version": 1, "settings": {NAME: VALUE}}`, or from before there were versions, a list of four settings.
"""

from typing import Any

from ..core import switch
from ..core.errors import TritonExtError
from ..core.settings import Settings

ENTRY = "triton_ext"
"""The key of the stamp in a kernel's `inductor_meta`."""
VERSION = 1
_UNVERSIONED = ("strict", "random_seed", "skip", "report")


class _Stamp(str):
    """Its source text loads the plugin in the process that reads it."""

    def __repr__(self) -> str:
        return f"__import__('triton_ext.inductor').inductor.adopt('{self}')"


def write(choice: Settings) -> str:
    import json
    from urllib.parse import quote

    data = json.dumps({"version": VERSION, "settings": choice._asdict()}, separators=(",", ":"))
    # Quoted, because inductor nests the source in a string literal without escaping it.
    return _Stamp(f"{switch.key_of(choice)}/{quote(data, safe='')}")


def _migrate(data: Any) -> Any:
    """Bring the data of an older stamp to the current version."""
    if isinstance(data, list):
        return {"version": 1, "settings": dict(zip(_UNVERSIONED, data, strict=True))}
    return data


def read(stamp: str) -> Settings:
    import json
    from urllib.parse import unquote

    try:
        data = _migrate(json.loads(unquote(stamp.partition("/")[2])))
        if data["version"] == VERSION:
            return Settings(**data["settings"])
        problem = f"of version {data['version']!r}, and this triton_ext reads versions up to {VERSION}"
    except (ValueError, TypeError, KeyError):
        problem = f"that cannot be read: {str(stamp)!r}"
    raise TritonExtError(f"this kernel was saved with a triton_ext stamp {problem}. Generate it again")


def settings_in(meta: dict[str, Any] | None) -> Settings | None:
    """Return the settings in a kernel's `inductor_meta`, or None if it has no stamp."""
    stamp = (meta or {}).get(ENTRY)
    return read(stamp) if stamp else None
