"""The usual home-made service: FastAPI around `implicit`'s ALS, folding each history in.

    python http_peer.py serve SPLIT_DIR [--port 8001]
    python http_peer.py load SPLIT_DIR [--port 8001]     # needs wrk; prints one JSON line

`load` posts real histories of up to 20 items to /recommend on this machine, over 16 connections for
10 seconds, so it times any server with that request's shape. The peer's factors are random.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # `implicit` threads by itself

import numpy as np
import pandas as pd
import scipy.sparse as sp

HOST = "127.0.0.1"
FACTORS = 128
CONNECTIONS = 16
MAX_HISTORIES = 2000
MAX_HISTORY_LENGTH = 20

# wrk's script, in Lua. It posts each of `bodies` in turn, and ends with a line of JSON.
SCRIPT = """local index = 0
request = function()
  index = index % #bodies + 1
  return wrk.format("POST", "/recommend", {["Content-Type"] = "application/json"}, bodies[index])
end
done = function(all, latency)
  local failed = all.errors.status + all.errors.timeout + all.errors.read + all.errors.connect
  print(string.format('{"requests_per_second": %d, "p99_ms": %.1f, "failed": %d}',
    all.requests * 1e6 / all.duration, latency:percentile(99) / 1e3, failed))
end
"""


def serve(split: Path, port: int) -> None:
    import uvicorn
    from fastapi import FastAPI
    from implicit.cpu.als import AlternatingLeastSquares

    ids = pd.read_csv(split / "train.csv", dtype=str).item.unique().tolist()
    column_by_item = {item: column for column, item in enumerate(ids)}
    model = AlternatingLeastSquares(FACTORS)
    model.item_factors = np.random.default_rng(0).standard_normal((len(ids), FACTORS), np.float32)

    async def recommend(request: dict[str, Any]) -> dict[str, Any]:
        known = sorted(column_by_item[item] for item in request["history"] if item in column_by_item)
        ones = np.ones(len(known), np.float32)
        history = sp.csr_matrix((ones, known, [0, len(known)]), shape=(1, len(ids)))
        columns, scores = model.recommend(0, history, N=request["k"], recalculate_user=True)
        listed = zip(columns, scores, strict=True)
        return {"items": [{"item": ids[column], "score": float(score)} for column, score in listed]}

    app = FastAPI()
    app.add_api_route("/recommend", recommend, methods=["POST"])
    uvicorn.run(app, host=HOST, port=port, log_level="error")


def format_lua_bodies(split: Path) -> str:
    """A line of Lua that lists the requests' bodies."""
    rows = pd.read_csv(split / "test_input.csv", dtype=str)
    histories = rows.groupby("user").item.agg(list).head(MAX_HISTORIES)
    bodies = [json.dumps({"history": items[:MAX_HISTORY_LENGTH], "k": 10}) for items in histories]
    quoted = ",".join(f"[=[{body}]=]" for body in bodies)
    return "local bodies = {" + quoted + "}\n"


def generate_load(split: Path, port: int, seconds: int) -> None:
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(format_lua_bodies(split) + SCRIPT)
        script.flush()
        flags = ["--threads=1", f"--connections={CONNECTIONS}", f"--duration={seconds}"]
        command = ["wrk", *flags, "--script", script.name, f"http://{HOST}:{port}"]
        output = subprocess.check_output(command, text=True)
    print(output.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", choices=["serve", "load"])
    parser.add_argument("split", type=Path)
    parser.add_argument("--port", type=int, default=8001)
    parser.add_argument("--seconds", type=int, default=10, help="of load")
    args = parser.parse_args()
    if args.command == "serve":
        serve(args.split, args.port)
    else:
        generate_load(args.split, args.port, args.seconds)


if __name__ == "__main__":
    main()
