"""The program of a worker: pickled orders come on standard input, and outcomes go back."""

import os
import pickle
import signal
import sys
import threading
from queue import SimpleQueue
from typing import BinaryIO

from softac.experiments.cores import pin_to_a_core


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver decides how a run ends
    # The env's own reading and printing must stay out of these.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    orders: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, orders), daemon=True).start()

    _claim = pin_to_a_core()
    from softac.experiments.training import carry_out  # NumPy and XLA count their cores on import

    while True:
        outcome = carry_out(orders.get())
        sys.stdout.flush()
        pickle.dump(outcome, outgoing)
        outgoing.flush()


def _listen(incoming: BinaryIO, orders: SimpleQueue[bytes]) -> None:
    """The pipe ends when the driver does, however it dies. A checkpoint survives any exit."""
    try:
        while True:
            orders.put(pickle.load(incoming))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
