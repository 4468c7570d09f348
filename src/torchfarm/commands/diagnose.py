from pathlib import Path
from typing import Annotated

import typer


def diagnose(
    file: Annotated[str, typer.Argument(help="A traceback, a log or a list of packages; - for standard input.")],
    results: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A results.json to go by instead of the published one.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, best match first.")] = False,
) -> None:
    """Name the failure in a pasted error, with its cause and remedy."""
    from torchfarm.advice import diagnosis, known
    from torchfarm.advice.as_json import diagnosis_json
    from torchfarm.advice.as_text import show_diagnosis
    from torchfarm.advice.paste import read_paste

    measured = known.load(results)
    answer = diagnosis.diagnose(read_paste(file), measured)
    if as_json:
        print(diagnosis_json(answer, measured))
    else:
        show_diagnosis(answer, measured)
    raise typer.Exit(0 if answer.found_something else 1)
