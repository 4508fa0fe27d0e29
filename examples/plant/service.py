"""A stand-in for a plant's data service, with made-up readings. Usage: python service.py [PORT]"""

import json
import random
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Readings(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        known = re.fullmatch(r"/furnaces/[123]/days/\d{4}-\d\d-\d\d", self.path)
        reading = {"temperature_c": random.Random(self.path).randint(1180, 1260)}
        self.send_response(200 if known else 404)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reading if known else {}).encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8700), Readings).serve_forever()
