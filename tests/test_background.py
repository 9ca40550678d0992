"""Sinks and tasks."""

import threading

import loopx_core as lx


class Recorder:
    def __init__(self):
        self.events, self.down = [], False

    def deliver(self, kernel, events):
        if self.down:
            raise lx.LoopXError("The service is down.")
        self.events += events


def test_a_sink_gets_public_evidence_from_when_it_was_turned_on(loop):
    loop.goal("write('new', '')")
    loop.kernel.register("recorder", sink := Recorder(), "sink")
    lx.run_background(loop.kernel)
    loop.kernel.record_evidence(lx.Note("test.note", "private", visibility=lx.Visibility.PRIVATE))

    loop.run()

    kinds = [event.kind for event in sink.events]
    assert (kinds[0], kinds[-1], "test.note" in kinds) == ("goal.started", "goal.done", False)


def test_a_dead_sink_loses_nothing_and_shows_in_health(loop):
    loop.kernel.register("recorder", sink := Recorder(), "sink")
    sink.down = True
    assert loop.goal("write('new', '')").run() == "done"

    packet = {p.name: p for p in lx.health(loop.kernel)}["recorder (sink)"]
    assert (packet.status, packet.figures["backlog"] > 5) == ("failing", True)
    assert "The service is down." in packet.summary
    sink.down = False
    lx.run_background(loop.kernel)
    assert [event.kind for event in sink.events].count("goal.done") == 1


def test_a_sink_catches_up_with_the_present_before_its_first_delivery(loop):
    class Mirror(Recorder):
        def start(self, kernel):
            self.deliver(kernel, kernel.state().goals())

    loop.goal()
    loop.kernel.register("mirror", sink := Mirror(), "sink")
    sink.down = True
    lx.run_background(loop.kernel)
    loop.kernel.record_evidence(lx.Note("test.note", "Later"))
    sink.down = False

    lx.run_background(loop.kernel)

    assert [type(each) for each in sink.events] == [lx.Goal, lx.Evidence]


def test_a_sink_that_hangs_holds_up_no_turn(loop):
    class Hanging:
        grace, release = 0.1, threading.Event()

        def deliver(self, kernel, events):
            self.release.wait()

    loop.kernel.register("hanging", Hanging(), "sink")

    assert loop.goal("write('new', '')").run() == "done"
    Hanging.release.set()


def test_a_task_keeps_its_schedule_across_runs(loop):
    class Hourly:
        interval, runs = 3600, 0

        def run(self, kernel):
            self.runs += 1

    loop.kernel.register("hourly", task := Hourly(), "task")
    loop.goal("write(todo, '')", todos=["One", "Two"])

    loop.run(once=True)
    loop.run()

    assert task.runs == 1
