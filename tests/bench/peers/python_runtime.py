"""The least that a Lambda runtime does. AWS's own does more, so this favours the peer."""

import json
import os
from http.client import HTTPConnection

from python_handler import handler

BASE = "/2018-06-01/runtime/invocation"

connection = HTTPConnection(os.environ["AWS_LAMBDA_RUNTIME_API"])
while True:
    connection.request("GET", f"{BASE}/next")
    invocation = connection.getresponse()
    answer = json.dumps(handler(json.load(invocation))).encode()
    connection.request("POST", f"{BASE}/{invocation.headers['Lambda-Runtime-Aws-Request-Id']}/response", answer)
    connection.getresponse().read()
