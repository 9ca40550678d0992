"""A study reply on llama.cpp's server, or on a recording of it."""

import pytest
from loopx_learning.rooms import quota
from loopx_learning.rooms.worker import Worker


@pytest.fixture(autouse=True)
def _bubblewrap(program):
    """Skips before the recording is opened, which must then be played to its end."""
    program("bwrap")


def test_a_learner_gets_a_study_reply(kernel, ada, real_model):
    with Worker(kernel):
        (reply,) = ada.enter("sage").ask("Why does light bend in water? Answer in one sentence.")
    assert (reply.author, reply.fault, bool(reply.text)) == ("sage", "", True)
    used = sum(usage["total_tokens"] for usage in real_model.sent("usage"))
    assert quota.spent(ada.kernel.state()).tokens == used
