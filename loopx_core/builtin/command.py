"""The provider that runs the owner's own command."""

from loopx_core import FailureKind, Manifest, Receipt, TurnRequest, redact


class CommandProvider:
    manifest = Manifest(api_version=1, summary="Runs a shell command with the brief on stdin")

    def run(self, request: TurnRequest) -> Receipt:
        if not (command := request.settings.command):
            return Receipt(failure=FailureKind.SETUP, detail="No command is set. Give --command.")
        ended = request.execute(["/bin/sh", "-c", command], stdin=request.brief)
        if not ended.code:
            return Receipt()
        if not ended.started:
            cause = ended.tail.strip().rpartition("\n")[2][-300:]
            return Receipt(failure=FailureKind.SETUP, detail=f"The command cannot start: {cause}")
        detail = f"The agent exited with {ended.code}."
        if last_lines := redact(ended.tail).strip().splitlines()[-3:]:
            detail += f" Its output ends: {' '.join(' '.join(last_lines).split())[-300:]}"
        return Receipt(failure=FailureKind.ERROR, detail=detail)
