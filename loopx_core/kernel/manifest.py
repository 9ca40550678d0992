"""What a plugin says of itself."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from attrs import field, frozen

from loopx_core.state.settings import Layer

if TYPE_CHECKING:
    from loopx_core.kernel.records import RecordKind

API_VERSION = 1


@frozen(kw_only=True)
class Manifest:
    """The `manifest` attribute of a plugin.

    `settings` is the attrs class of the plugin's own table of settings. `secrets` names
    environment variables that no agent or check may see. A provider lists in `reports` which of
    "tokens" and "cost" its receipts give. `records` are the kinds of record that it keeps.
    """

    api_version: int
    summary: str = ""
    settings: type | None = None
    presets: Mapping[str, Layer] = field(factory=dict)
    secrets: tuple[str, ...] = ()
    reports: tuple[str, ...] = ()
    records: tuple["RecordKind[Any]", ...] = ()
