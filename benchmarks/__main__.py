import importlib
import pkgutil
import sys
from pathlib import Path

if __name__ == "__main__":
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    names = sorted({module.name for module in modules} - {"__main__", "common", "peers", "processes"})
    if len(sys.argv) < 2 or sys.argv[1] not in names:
        sys.exit(f"usage: python -m benchmarks {{{','.join(names)}}} [OPTIONS]")
    importlib.import_module(f"benchmarks.{sys.argv.pop(1)}").main()
