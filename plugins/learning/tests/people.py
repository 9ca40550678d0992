"""Learners, and the places that they talk in."""

import ssl

import httpx
from loopx_learning.people import learners, signin
from loopx_learning.rooms import messages, places, queue
from loopx_learning.site.visit import COOKIE
from loopx_learning.spaces import space

from loopx_core.testing import wait_until

JSON = {"Accept": "application/json"}
PASSPHRASE = "light bends in water"


def browser(url, **cookies):
    """An HTTP client that sends what a browser on that site would."""
    no_certificates = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    options = {"timeout": 60, "trust_env": False, "verify": no_certificates}
    return httpx.Client(base_url=url, headers={"Origin": url}, cookies=cookies, **options)


class Room:
    """A place, as one learner uses it."""

    def __init__(self, kernel, name):
        self.kernel, self.place = kernel, places.find(kernel, name)
        self.space = places.space_of(kernel, self.place)

    def post(self, text, **options):
        return queue.post(self.kernel, self.place, text, **options)

    def ask(self, text, **options):
        """The messages that follow, once nothing is owed."""
        number = self.post(text, **options).number
        return [message for message in self.settled() if message.number > number]

    def settled(self):
        wait_until(lambda: not self.owed)
        return self.messages

    @property
    def owed(self):
        return queue.queue_of(self.space.state(), self.place.id).replies

    @property
    def messages(self):
        return messages.MESSAGES.all(self.space.state(), self.place.id)


class Person:
    """An invited learner with a session, who is spared the slow check of a passphrase."""

    def __init__(self, kernel, name, url):
        self.id = learners.add(kernel, name).id
        learners.update(kernel, self.id, joined_at=1)
        self.kernel, self.session = space(kernel, self.id), signin.open_session(kernel, self.id)
        self.client = browser(url, **{COOKIE: self.session})

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.client.close()

    def enter(self, name):
        return Room(self.kernel, name)

    def share(self, title, *others):
        ids = [other.id for other in others]
        return self.enter(places.add_room(self.kernel, title, places.Kind.STUDY, ids).id)

    def sees(self, path):
        return self.client.get(path).raise_for_status().text

    def sends(self, path, **form):
        """The notice, or the refusal."""
        reply = self.client.post(path, data=form, headers=JSON).json()
        return reply.get("error") or reply["notice"]
