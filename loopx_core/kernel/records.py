"""`RecordKind`: a plugin's records as typed values."""

from typing import TYPE_CHECKING, Generic, TypeVar

from attrs import field, frozen

from loopx_core.state.convert import JSON
from loopx_core.state.typed import structure
from loopx_core.state.values import Record, Scope, Visibility

if TYPE_CHECKING:
    from loopx_core.kernel.view import State
    from loopx_core.state.operations import DeleteRecord, PutRecord

T = TypeVar("T")


@frozen
class RecordKind(Generic[T]):
    """The records of one plugin whose keys start with `prefix`, and whose values are a `cls`.

    List it in the manifest's `records`. The kernel then refuses a value of another shape. An
    agent can write only the kinds that say `agents_may_write`.
    """

    prefix: str
    cls: type[T]
    visibility: Visibility = field(default=Visibility.PUBLIC, kw_only=True)
    agents_may_write: bool = field(default=False, kw_only=True)

    def get(self, state: "State", name: str = "", *, scope: Scope = Scope.PROJECT) -> T | None:
        record = state.record(self.prefix + name, scope=scope)
        return None if record is None else self.value(record)

    def all(
        self,
        state: "State",
        *,
        goal: str | None = None,
        scope: Scope = Scope.PROJECT,
        limit: int | None = None,
    ) -> dict[str, T]:
        """The values by name, in the order of their names."""
        records = state.records(self.prefix, goal=goal, scope=scope, limit=limit)
        return {record.key.removeprefix(self.prefix): self.value(record) for record in records}

    def value(self, record: Record) -> T:
        return self.parse(record.key, record.value)

    def parse(self, key: str, data: JSON) -> T:
        """Raises `Refused` for data of another shape."""
        return structure(data, self.cls, origin=f"The record {key}")

    def put(
        self, name: str, value: T, *, goal: str | None = None, summary: str = ""
    ) -> "PutRecord":
        from loopx_core.state.operations import PutRecord

        key = self.prefix + name
        return PutRecord(key, value, goal=goal, visibility=self.visibility, summary=summary)

    def delete(self, name: str, *, erase: bool = False) -> "DeleteRecord":
        from loopx_core.state.operations import DeleteRecord

        return DeleteRecord(self.prefix + name, erase=erase)
