"""Starts `rulelang serve` as a user does, in a process of its own on a free port of loopback."""

import re
import signal
import subprocess
import sys
from contextlib import ExitStack

import httpx
import pytest

from support.cases import ROOT


class Service:
    def __init__(self, file, *options):
        command = [sys.executable, "-m", "rulelang", "serve", str(file), "--port", "0", *options]
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
        )
        greeting = self.process.stdout.readline()
        self.url = re.search(r"http://\S+", greeting)[0]
        self.client = httpx.Client(base_url=self.url, trust_env=False, timeout=60)

    def post(self, path, document, status=200, **options):
        response = self.client.post(path, json=document, **options)
        assert response.status_code == status, response.text
        return response.json()

    def stop(self):
        """Press Ctrl-C, and give all that the service printed since its greeting."""
        self.client.close()
        if self.process.returncode is not None:
            return ""
        self.process.send_signal(signal.SIGINT)
        return self.process.communicate(timeout=30)[0]


@pytest.fixture(scope="module")
def start():
    """Starts a service. At the end, none may have printed a case or a traceback."""

    def check_silence(service):
        assert service.stop().strip() in ("", "interrupted")

    def started(file, *options):
        service = Service(file, *options)
        stack.callback(check_silence, service)
        return service

    with ExitStack() as stack:
        yield started


@pytest.fixture(scope="module")
def refunds(start):
    return start(ROOT / "examples" / "refunds.rules")


@pytest.fixture(scope="module")
def pump(start):
    return start(ROOT / "examples" / "pump.rules")
