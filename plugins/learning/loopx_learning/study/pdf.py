"""The text of a PDF, read in a process of its own: a hard file costs nobody else time or memory.

This file is also that process's program, so it imports nothing of its package.
"""

import io
import json
import os
import resource
import subprocess
import sys

_MAX_PAGES = 2000
_SECONDS = 120
_MEMORY = 1024**3


def pages(data: bytes, max_chars: int) -> list[str]:
    """Each page's text, up to the first that passes `max_chars`. Raises `LoopXError`."""
    from loopx_core import LoopXError

    argv = [sys.executable, "-P", __file__, str(max_chars)]
    try:
        ran = subprocess.run(argv, input=data, capture_output=True, timeout=_SECONDS, check=True)
    except subprocess.TimeoutExpired:
        raise LoopXError(f"reading it took over the limit of {_SECONDS} s. Split it.") from None
    except subprocess.CalledProcessError:
        raise LoopXError("it is not a readable PDF.") from None
    reply = json.loads(ran.stdout)
    if "refusal" in reply:
        raise LoopXError(reply["refusal"])
    return list(reply["pages"])


def _read(data: bytes, max_chars: int) -> dict[str, object]:
    import pypdf

    texts: list[str] = []
    try:
        found = pypdf.PdfReader(io.BytesIO(data)).pages
        if len(found) > _MAX_PAGES:
            return {"refusal": f"it has more than the limit of {_MAX_PAGES:,} pages. Split it."}
        for page in found:
            texts.append(page.extract_text().encode(errors="replace").decode().replace("\0", ""))
            if (max_chars := max_chars - len(texts[-1])) < 0:
                break
    except pypdf.errors.FileNotDecryptedError:
        return {"refusal": "it needs a password. Save a copy without one."}
    except MemoryError:
        return {"refusal": "reading it takes over the limit of 1 GiB of memory. Split it."}
    except Exception as error:  # A damaged file raises whatever the parser trips over.
        return {"refusal": f"it is not a readable PDF ({' '.join(str(error).split()):.100})."}
    return {"pages": texts}


if __name__ == "__main__":
    os.nice(10)
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY, _MEMORY))
    print(json.dumps(_read(sys.stdin.buffer.read(), int(sys.argv[1]))))
