"""The ceiling for ingest: an endpoint that parses and COPYs, with no token, checks or statistics."""

import json
import socket
import sys
from array import array

import psycopg
import uvicorn
from anyio.to_thread import run_sync
from fastapi import FastAPI, Request

app = FastAPI()


def store(body):
    run = json.loads(body)
    statement = "COPY results FROM STDIN (FORMAT binary)"
    with connection.transaction(), connection.cursor().copy(statement) as copy:
        copy.set_types(["text", "text", "bytea"])
        for result in run["results"]:
            copy.write_row((run["id"], json.dumps(result["case"]), array("f", result["samples"]).tobytes()))


@app.post("/runs")
async def post_run(request: Request):
    await run_sync(store, await request.body())


if __name__ == "__main__":
    connection = psycopg.connect(sys.argv[1], autocommit=True)
    connection.execute('CREATE TABLE results (run text, "case" text, samples bytea)')
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
