"""The soak test's clients in a box: soak_client.py COUNT PAUSE. They ignore the proxy, and so are captured.

It ends when its input does, or with 1 at the first wrong answer.
"""

import http.client
import itertools
import os
import socket
import ssl
import subprocess
import sys
import threading
import time
import traceback

numbers = itertools.count()
trust = ssl.create_default_context()


def echo(connection, number):
    connection.request("POST", "/", str(number))
    assert connection.getresponse().read() == str(number).encode()
    connection.close()


def plain(number):
    echo(http.client.HTTPConnection("healthy.example"), number)


def inspected(number):
    echo(http.client.HTTPSConnection("ailing.example", context=trust), number)


def greeted(number):
    with socket.create_connection(("healthy.example", 25)) as server:
        assert server.recv(100) == b"220 ready\r\n"


def late(number):
    connection = http.client.HTTPConnection("healthy.example", 8080)
    connection.connect()
    time.sleep(0.02)
    echo(connection, number)


def denied(number):
    try:
        socket.gethostbyname(f"n{number}.invalid")
    except socket.gaierror:
        return
    raise AssertionError("a denied name has an address")


def by_new_process(number):
    subprocess.run(["bash", "-c", "read -r </dev/tcp/healthy.example/25"], check=True)


VISITS = [plain, inspected, greeted, late, denied, by_new_process]


def keep_visiting():
    try:
        for number in numbers:
            VISITS[number % len(VISITS)](number)
            time.sleep(float(sys.argv[2]))
    except Exception:
        traceback.print_exc()
        os._exit(1)


for visit in VISITS:
    visit(next(numbers))
print("visiting", flush=True)
for _ in range(int(sys.argv[1])):
    threading.Thread(target=keep_visiting, daemon=True).start()
sys.stdin.read()
print(next(numbers), "visits from the box", flush=True)
os._exit(0)
