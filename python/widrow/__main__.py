"""``python -m widrow``: the solver, the demo, the conformance check, and paths for C and C++."""

import argparse
import os
import sys

from . import __version__, _about, _solve_command


def main(argv: list[str] | None = None) -> int:
    include, lib = _about.get_include(), _about.get_library_dir()
    rpath = "" if os.name == "nt" else f" -Wl,-rpath,{lib}"
    facts = {
        "--version": (__version__, "the version"),
        "--cmakedir": (_about.get_cmake_dir(), "widrow_DIR, for CMake's find_package"),
        "--pkgconfigdir": (os.path.join(lib, "pkgconfig"), "the folder for PKG_CONFIG_PATH"),
        "--includes": (f"-I{include}", "the compiler's flags"),
        "--libs": (f"-L{lib}{rpath} -lwidrow", "the linker's flags"),
        "--fortran": (os.path.join(include, "widrow", "widrow.f90"), "the Fortran module's source"),
        "--conformancedir": (_about.get_conformance_dir(), "the folder of the conformance suite"),
    }
    parser = argparse.ArgumentParser(prog="python -m widrow")
    for flag, (fact, meaning) in facts.items():
        parser.add_argument(
            flag, dest="facts", action="append_const", const=fact, help=f"print {meaning}"
        )
    commands = parser.add_subparsers(dest="command")
    demo = commands.add_parser("demo", help="compute the papers' examples and run each model")
    demo.add_argument("--plots", metavar="DIR", help="also draw the papers' figures into DIR")
    check = commands.add_parser("check", help="run the conformance cases on this machine")
    check.add_argument("folder", nargs="?", help="another copy of the suite")
    solve = commands.add_parser("solve", help="find the best state of a Max-Cut or QUBO file")
    _solve_command.add_arguments(solve)
    arguments = parser.parse_args(argv)

    if arguments.command == "demo":
        from . import _demo

        _demo.main(arguments.plots)
    elif arguments.command == "check":
        from . import _conformance

        return _conformance.main(arguments.folder)
    elif arguments.command == "solve":
        return _solve_command.main(arguments)
    elif arguments.facts:
        print(*arguments.facts)
    else:
        parser.print_help()
    return 0


if __name__ == "__main__":
    sys.exit(main())
