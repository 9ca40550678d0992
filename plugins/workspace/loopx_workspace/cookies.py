"""What a signed-in browser holds."""

import secrets

from starlette.requests import Request

from loopx_workspace.hosts import is_loopback, split_host


class Cookies:
    """One server's sign-ins.

    Once the server has ended, any program can take its port on loopback, and an open tab would
    send it the cookie. So that cookie is not the token, and only this process knows what it stands
    for. Under any other name it is the token, so that all the servers behind a proxy take it.
    """

    def __init__(self) -> None:
        self._secrets: dict[str, str] = {}

    def issue(self, request: Request, secret: str) -> str:
        """The cookie that signs this browser in with a token's secret."""
        if not is_loopback(request):
            return secret
        cookie = secrets.token_urlsafe(32)
        self._secrets[cookie] = secret
        return cookie

    def secret_of(self, request: Request) -> str:
        cookie = request.cookies.get(cookie_name(request), "")
        return self._secrets.get(cookie, cookie)

    def forget(self, request: Request) -> None:
        self._secrets.pop(request.cookies.get(cookie_name(request), ""), None)


def cookie_name(request: Request) -> str:
    """Cookies know no ports, so without this two servers on one machine would share one."""
    return f"loopx{split_host(request.headers['host'])[1]}"
