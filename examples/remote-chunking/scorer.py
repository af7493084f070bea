"""Scores payments, a chunk to a request. Usage: scorer.py HOST PORT"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def score(payment: dict[str, int]) -> dict[str, int | str] | None:
    """An object is kept with the record, None filters it out, and $error refuses it."""
    if payment["cents"] < 0:
        return {"$error": "a payment cannot be negative"}
    if payment["cents"] == 0:
        return None
    return {"score": min(100, payment["cents"] // 1000)}


class Handler(BaseHTTPRequestHandler):
    """It closes each connection, so that the Service picks a pod anew for every chunk."""

    def do_POST(self) -> None:
        payments = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps([score(payment) for payment in payments]).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    server = ThreadingHTTPServer((sys.argv[1], int(sys.argv[2])), Handler)
    print("Listening on port", server.server_port, flush=True)
    server.serve_forever()
