"""Runs HolmesGPT's command line with casegraph as its only toolset. It runs in HolmesGPT's Python.

    python confined.py CONFIG PORT,PORT ARGUMENT...

The built-in toolsets probe Kubernetes, Docker and more at start-up, so each is turned off in
CONFIG. In case a later version has something new, any connection that Python code makes to
anything but the given loopback ports is refused and reported. It can start no other program.
"""

import json
import sys
from pathlib import Path

LOOPBACK = "127.0.0.1"
REFUSAL = "Refused to HolmesGPT:"
_STARTS_A_PROGRAM = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"}


def confine(ports: set[int]) -> None:
    def refuse(what: object) -> None:
        print(REFUSAL, what, file=sys.stderr)
        raise PermissionError(f"{REFUSAL} {what}")

    def watch(event: str, arguments: tuple) -> None:
        if event in ("socket.connect", "socket.sendto"):
            _, address = arguments
            if address not in [(LOOPBACK, port) for port in ports]:
                refuse(address)
        elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
            host, *_ = arguments
            if host not in (LOOPBACK, LOOPBACK.encode()):
                refuse(host)
        elif event in _STARTS_A_PROGRAM:
            program, *_ = arguments
            raise PermissionError(f"HolmesGPT may not start {program} here.")

    sys.addaudithook(watch)


def main() -> None:
    config_file, ports, *arguments = sys.argv[1:]
    confine({int(port) for port in ports.split(",")})

    from holmes import __version__
    from holmes.main import app
    from holmes.plugins.toolsets import load_builtin_toolsets

    config = json.loads(Path(config_file).read_text())
    config["toolsets"] = {each.name: {"enabled": False} for each in load_builtin_toolsets()}
    Path(config_file).write_text(json.dumps(config))
    print(f"HolmesGPT {__version__}", flush=True)
    app([*arguments, "--config", config_file])


if __name__ == "__main__":
    main()
