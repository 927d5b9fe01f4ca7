"""Take a picture of a session's page: `python -m benchmarks.screenshot REPO [SESSION]`."""

import argparse
from pathlib import Path

from dashboard_browser import chromium, serving

from debugloop.agent.session.store import SessionFolder, sessions_folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repo", type=Path)
    parser.add_argument("session", nargs="?", help="default: the latest")
    parser.add_argument("--out", type=Path, default=Path("docs/images/dashboard.png"))
    parser.add_argument("--theme", choices=["light", "dark"], default="light")
    parser.add_argument("--size", type=int, nargs=2, default=[1280, 940], metavar=("WIDTH", "HEIGHT"))
    arguments = parser.parse_args()

    folder = SessionFolder.find(sessions_folder(arguments.repo), arguments.session)
    viewport = dict(zip(("width", "height"), arguments.size, strict=True))
    with chromium() as browser:
        page = browser.new_page(viewport=viewport, color_scheme=arguments.theme, device_scale_factor=1.5)
        with serving(arguments.repo, page) as address:
            page.goto(f"{address}/sessions/{folder.id}")
            page.wait_for_selector("#connection.good")
            page.screenshot(path=arguments.out)
    print(f"{arguments.out}: session {folder.id}, model {folder.load().loop.setup.model}")


if __name__ == "__main__":
    main()
