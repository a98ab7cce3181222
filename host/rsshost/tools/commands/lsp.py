"""Serve an editor over stdin and stdout: diagnostics, hover, go to definition, completion, fixes and formatting.

It needs the `lsp` extra. docs/editor.md has the set-up for Neovim, Helix and VS Code.

examples:
  rss lsp
  rss lsp --function clock::now_ms
"""

import argparse

from rsshost.tools import grants
from rsshost.tools.inputs import UsageError


def configure(parser: argparse.ArgumentParser) -> None:
    grants.add_checking_options(parser, by_name=True)
    parser.add_argument("--stdio", action="store_true", help="changes nothing; some editors pass it")


def main(args: argparse.Namespace) -> int:
    try:
        from rsshost.tools.lsp.server import serve
    except ImportError:
        raise UsageError("the language server needs pygls: install rsshost with its `lsp` extra") from None
    return serve(grants.declared(args))
