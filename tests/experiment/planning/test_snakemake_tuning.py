import sys
import threading

from support import run_command

from avdd.experiment.planning.snakemake_tuning import cancel_timers


def test_only_the_schedulers_messages_are_filtered():
    program = """
import logging
from avdd.experiment.planning.snakemake_tuning import tune_process
logger = logging.getLogger()
tune_process(logger)
for message in ("Select jobs to execute...", "Execute 2 jobs...", "Finished jobid: 1"):
    logger.warning(message)
"""
    assert run_command([sys.executable, "-c", program]) == "Finished jobid: 1\n"


def test_pending_timers_are_cancelled():
    timer = threading.Timer(600, print)
    timer.start()
    cancel_timers()
    timer.join(10)
    assert not timer.is_alive()
