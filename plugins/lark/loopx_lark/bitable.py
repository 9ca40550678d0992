"""One table of a Bitable base, with text in every cell."""

from collections.abc import Iterator, Mapping, Sequence
from uuid import uuid4

from attrs import frozen

from loopx_core import JSON, LoopXError
from loopx_lark.client import Client

BATCH = 500
NO_TABLE, NO_RECORD, NO_FIELD = 1254041, 1254043, 1254045
_TEXT, _SINGLE_SELECT = 1, 3

Columns = Mapping[str, Sequence[str]]
"""Each column's name, with its options if it has a fixed set of them."""
Cells = Mapping[str, str]


@frozen
class Table:
    client: Client
    base: str
    id: str

    @classmethod
    def find(cls, client: Client, base: str, id: str, name: str, columns: Columns) -> "Table":
        """The table with that id, or else that name, or else a new one. It has all `columns`."""
        path = f"bitable/v1/apps/{base}/tables"
        ids = {table["name"]: table["table_id"] for table in client.items("GET", path)}
        if id not in ids.values() and not (id := ids.get(name, "")):
            fields = [_field(*column) for column in columns.items()]
            body = {"table": {"name": name, "default_view_name": "All", "fields": fields}}
            return cls(client, base, client.call("POST", path, body, repeatable=False)["table_id"])
        table = cls(client, base, id)
        present = {field["field_name"] for field in client.items("GET", table._path("fields"))}
        for column in (column for column in columns if column not in present):
            table._write("fields", _field(column, columns[column]))
        return table

    def kanban(self) -> str:
        """The id of the table's Kanban view, made now if it has none."""
        views = self.client.items("GET", self._path("views"))
        if not (view := next((view for view in views if view["view_type"] == "kanban"), None)):
            body = {"view_name": "Board", "view_type": "kanban"}
            view = self.client.call("POST", self._path("views"), body, repeatable=False)["view"]
        return str(view["view_id"])

    def group(self, view: str, column: str) -> None:
        path = f"base/v3/bases/{self.base}/tables/{self.id}/views/{view}/group"
        self.client.call("PUT", path, {"group_config": [{"field": column, "desc": False}]})

    def read(self, columns: Columns) -> Iterator[tuple[str, Cells]]:
        body = {"field_names": list(columns)}
        for record in self.client.items("POST", self._path("records/search"), body, BATCH):
            fields = record.get("fields") or {}
            yield record["record_id"], {name: _text(fields.get(name)) for name in columns}

    def create(self, rows: Sequence[Cells]) -> list[str]:
        """Add up to `BATCH` rows, and return their ids in order."""
        records = [{"fields": {name: text for name, text in row.items() if text}} for row in rows]
        made = self._write("records/batch_create", {"records": records}).get("records") or ()
        if len(made) != len(rows):
            raise LoopXError(f"Lark confirmed {len(made)} of {len(rows)} new rows.")
        return [record["record_id"] for record in made]

    def update(self, rows: Mapping[str, Cells]) -> None:
        records = [
            {"record_id": id, "fields": {name: text or None for name, text in row.items()}}
            for id, row in rows.items()
        ]
        self._write("records/batch_update", {"records": records})

    def _write(self, what: str, body: JSON) -> JSON:
        return self.client.call("POST", self._path(what), body, {"client_token": uuid4()})

    def _path(self, what: str) -> str:
        return f"bitable/v1/apps/{self.base}/tables/{self.id}/{what}"


def _field(name: str, options: Sequence[str]) -> JSON:
    if not options:
        return {"field_name": name, "type": _TEXT}
    listed = {"options": [{"name": option} for option in options]}
    return {"field_name": name, "type": _SINGLE_SELECT, "property": listed}


def _text(cell: JSON) -> str:
    """A text cell comes as a string, or as a list of runs."""
    if isinstance(cell, list):
        return "".join(run.get("text", "") if isinstance(run, dict) else run for run in cell)
    return str(cell or "")
