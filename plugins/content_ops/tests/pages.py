"""Small files for the tests."""

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\xff\xfe"
PAGE = "# Launch\n\nIt is here.\n\n![A chart](img/a.png)\n"
TOKEN = "ghp_" + "a1B2" * 9


def write(root, files):
    for name, data in files.items():
        file = root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data.encode() if isinstance(data, str) else data)
