"""The queue, with real worker processes."""

import threading
import time

import psutil
import pytest

from recsys_core import TailscopeError
from recsys_core.parallel import THREADS, spread
from recsys_core.workspace import tasks
from recsys_core.workspace.jobs import Priority
from recsys_core.workspace.run_files import default_buckets
from recsys_core.workspace.supervisor import DEMO_MODELS, Supervisor

ENDLESS = {"epochs": 10_000, "width": 1024}


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


@pytest.fixture
def start(workspace):
    started = []

    def start():
        started.append(Supervisor(workspace))
        started[-1].start()
        return started[-1]

    yield start
    for supervisor in started:
        supervisor.stop()


def under_way(supervisor, job):
    return eventually(lambda: (now := supervisor.queue.get(job.id)) and now.curve and now)


def labels(workspace):
    return [run.label for run in workspace.runs()]


def test_a_job_reports_can_be_cancelled_and_the_queue_goes_on(start, planted, workspace):
    supervisor = start()
    long, dropped = supervisor.train(planted, "bpr", ENDLESS), supervisor.train(planted, "ials")
    supervisor.train(planted, "bpr", {"learning_rate": 10, "l2": 10})
    supervisor.train(planted, "ease")
    assert supervisor.train(planted, "bpr", ENDLESS).id == long.id
    assert "epoch" in under_way(supervisor, long).message
    supervisor.queue.cancel(dropped.id)
    supervisor.queue.cancel(long.id)
    assert eventually(lambda: labels(workspace)) == ["ease"]
    run = workspace.run("planted/ease")
    eventually(lambda: run.has_within_ranks(default_buckets(planted)) and len(supervisor.queue.jobs()) == 1)
    (failed,) = supervisor.queue.jobs()
    assert (failed.state, "diverged" in failed.message) == ("failed", True)
    assert supervisor.train(planted, "ease") is None


def test_a_question_does_not_wait_for_training(start, planted, workspace):
    run, supervisor = workspace.train(planted, "ease"), start()
    job = supervisor.train(planted, "bpr", ENDLESS)
    under_way(supervisor, job)
    assert supervisor.ask(run, "explain", user="Jazz-fan0", item="Jazz-29") == run.explain("Jazz-fan0", "Jazz-29")
    with pytest.raises(TailscopeError, match="no user with the id 'nobody'"):
        supervisor.ask(run, "explain", user="nobody", item="Jazz-29")
    assert supervisor.queue.get(job.id).state == "running"


def test_a_question_does_not_queue_behind_the_scorers_own_job():
    answered = threading.Event()
    asking = threading.Timer(0.05, lambda: spread(lambda _: answered.set(), [0]))
    asking.start()
    assert all(spread(lambda _: answered.wait(10), range(THREADS)))


def test_a_job_outlives_its_server_and_one_crash_but_not_two(start, planted):
    first = start()
    job = first.train(planted, "bpr", ENDLESS)
    under_way(first, job)
    worker = first.wake("trainer")
    first.stop()
    assert (worker.wait(5), first.queue.get(job.id).state) == (0, "queued")
    second = start()
    for starts in (1, 2):
        eventually(lambda starts=starts: second.queue.get(job.id).starts == starts)
        second.wake("trainer").kill()
    eventually(lambda: second.queue.get(job.id).state == "failed")
    assert "lack of memory" in second.queue.get(job.id).message


def test_background_work_gives_way_to_what_the_user_asks_for(start, planted, workspace):
    supervisor = start()
    background = supervisor.queue.submit(
        tasks.training_job("planted", "bpr", "bpr", ENDLESS, priority=Priority.BACKGROUND)
    )
    under_way(supervisor, background)
    supervisor.train(planted, "ease")
    assert eventually(lambda: labels(workspace)) == ["ease"]
    assert under_way(supervisor, background).state == "running"
    assert (
        psutil.Process(supervisor.wake("compiler").pid).nice() > psutil.Process(supervisor.wake("trainer").pid).nice()
    )


def test_the_first_launch_queues_the_demo_once(workspace):
    supervisor = Supervisor(workspace)
    supervisor.welcome()
    assert [job.label for job in supervisor.queue.ready("trainer")] == ["popularity", "trending", *DEMO_MODELS]
    assert supervisor.queue.ready("compiler") == []
    supervisor.cancel_jobs_of("demo")
    supervisor.welcome()
    assert (
        [job.id for job in supervisor.queue.jobs()]
        == [job.id for job in supervisor.queue.ready("compiler")]
        == ["warm-up"]
    )
