"""An ACP agent that plays a script: acp_stand_in.py SCRIPT LOG.

The script maps a method to what is sent when it is called. An object with no `method` answers
the client's last request. Text is printed as it is, a number is a pause, and null is an exit.
"""

import json
import sys
import time
from pathlib import Path


def main(script, log):
    replies, asked = json.loads(script.read_text()), None
    with log.open("w", buffering=1) as heard:
        for line in sys.stdin:
            heard.write(line)
            message = json.loads(line)
            if "method" in message:
                asked = message.get("id", asked)
                for reply in replies.get(message["method"], ()):
                    send(reply, asked, heard)


def send(reply, asked, heard):
    if reply is None:
        sys.exit("The stand-in fell over.")
    elif isinstance(reply, str):
        print(reply, flush=True)
    elif not isinstance(reply, dict):
        time.sleep(reply)
    elif "method" not in reply:
        print(json.dumps({"jsonrpc": "2.0", **reply, "id": asked}), flush=True)
    else:
        print(json.dumps({"jsonrpc": "2.0", **reply}), flush=True)
        if "id" in reply:
            heard.write(sys.stdin.readline())


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
