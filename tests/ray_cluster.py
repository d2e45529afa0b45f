"""A Ray head with no CPUs, and a worker with one. Each line of input replaces the worker."""

import json
import os
import sys

from ray.cluster_utils import Cluster

NODE = {
    "node_ip_address": "127.0.0.1",
    "num_gpus": 0,
    "resources": {"TPU": 0},  # or Ray may ask a cloud's metadata server about them
    "object_store_memory": 80 * 2**20,
    "include_log_monitor": False,
}

if __name__ == "__main__":
    cluster = Cluster()
    try:
        cluster.add_node(num_cpus=0, include_dashboard=False, no_monitor=True, **NODE)
        worker = cluster.add_node(num_cpus=1, **NODE)
        access = {name: value for name, value in os.environ.items() if name == "RAY_AUTH_MODE"}
        print(json.dumps([cluster.address, access]), flush=True)
        for _ in sys.stdin:
            cluster.remove_node(worker, allow_graceful=False)
            worker = cluster.add_node(num_cpus=1, **NODE)
    finally:
        cluster.shutdown()  # which ends the processes that it started, by their ids
