"""`hermetic shot`: take each planned picture on a sandbox of its own."""

import math
import shutil
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hermetic import ledger
from hermetic.browser import chromium
from hermetic.components import pictures, shell
from hermetic.components.album import Album
from hermetic.components.library import Library
from hermetic.components.pictures import Picture, Wish
from hermetic.components.stage import Stage
from hermetic.components.stubs import ORIGIN
from hermetic.components.watch import Watch, asset
from hermetic.config import Config
from hermetic.errors import HermeticError
from hermetic.exercise import host
from hermetic.parallel import pace
from hermetic.rendering import templates
from hermetic.sandbox import Sandbox

if TYPE_CHECKING:
    from playwright.sync_api import CDPSession, Page

LONGEST = 16_000
"""Pixels on a side. A picture is cut there."""
# A picture is then drawn in one way, whatever was drawn before it. The last one saves time.
_ARGUMENTS = (
    "--disable-partial-raster",
    "--disable-lcd-text",
    "--font-render-hinting=none",
    "--in-process-gpu",
)
_SECONDS = 30
_STORES = "cookies,indexeddb,cache_storage,file_systems"


def run(
    config: Config, wish: Wish, browser: str | None
) -> tuple[list[Picture], list[HermeticError], dict[str, Any]]:
    """The pictures, what went wrong outside any of them, and the verdict."""
    (album := Album(config.root)).clear()
    planned = pictures.plan(library := Library(config), wish)
    album.begin(planned)
    program = _find(browser)
    others: list[HermeticError] = []
    try:
        with host.open(config) as sandbox:
            chromium.of(sandbox).launch_options = {"executable_path": program, "args": _ARGUMENTS}
            _ = chromium.of(sandbox).browser
            _components(sandbox, library, wish, [each for each in planned if each.state], others)
            _routes(sandbox, wish, [each for each in planned if not each.state], others)
    except HermeticError as error:
        others.append(error)
    _note_twins(planned)
    return planned, others, album.finish(planned, others)


def _find(given: str | None) -> str:
    code = "X_SHOT_BROWSER_MISSING"
    if given is None:
        try:
            return chromium.find()
        except HermeticError as error:
            raise HermeticError(code, error.cause, error.fix) from None
    if not (found := shutil.which(given)):
        raise HermeticError(code, f"--browser {given} is no program", chromium.INSTALL)
    return str(Path(found).absolute())


def _components(
    sandbox: Sandbox,
    library: Library,
    wish: Wish,
    planned: list[Picture],
    others: list[HermeticError],
) -> None:
    """One page serves a whole zone, since opening one takes longer than a picture."""
    if planned:
        templates.of(sandbox)  # The app is loaded here, and not within a picture's scope.
        others += ledger.take()
    for zone, own in groupby(sorted(planned, key=lambda p: p.zone), lambda p: p.zone):
        stage: Stage | None = None
        for picture in own:
            assert picture.state
            with _taking(sandbox, picture):
                if not stage:
                    context = chromium.of(sandbox).context(
                        timezone_id=zone, service_workers="block", posed=True
                    )
                    context.add_init_script(asset("forget.js"))
                    stage = Stage(sandbox, library, context.new_page())
                    session = context.new_cdp_session(stage.page)
                try:
                    with _in_time(sandbox, wish, stage.page, picture):
                        stores = {"origin": ORIGIN, "storageTypes": _STORES}
                        session.send("Storage.clearDataForOrigin", stores)
                        _dress(stage.watch, picture)
                        stage.show(picture.state, picture.theme)
                        _photograph(stage.watch, session, picture)
                finally:
                    picture.faults += stage.watch.take()
            if stage and (not picture.png or stage.page.is_closed()):
                chromium.of(sandbox).dismiss(stage.page.context)
                stage = None


def _routes(
    sandbox: Sandbox, wish: Wish, planned: list[Picture], others: list[HermeticError]
) -> None:
    if not planned:
        return
    from hermetic.components import visits

    with visits.open(sandbox, wish, {picture.name for picture in planned}) as visitor:
        others += ledger.take()
        for picture in planned:
            with _taking(sandbox, picture), visitor.visiting(picture.name) as (watch, go):
                _dress(watch, picture)
                with _in_time(sandbox, wish, watch.page, picture):
                    picture.notes += go()
                    _photograph(watch, watch.page.context.new_cdp_session(watch.page), picture)
                picture.faults += watch.take()


@contextmanager
def _taking(sandbox: Sandbox, picture: Picture) -> Iterator[None]:
    """Its seed depends on nothing but its state, so it is the same alone and among all."""
    from playwright.sync_api import Error

    try:
        with sandbox.scope(picture.path, key=str(picture.state or picture.name)):
            ledger.enter("")
            yield
    except HermeticError as error:
        picture.faults.append(error)
    except Error as error:
        cause = f"{picture.path} was not taken: {error.message.splitlines()[0]}"
        picture.faults.append(HermeticError("X_SHOT_MISSING", cause, picture.command))
    picture.faults += ledger.take()


@contextmanager
def _in_time(sandbox: Sandbox, wish: Wish, page: "Page", picture: Picture) -> Iterator[None]:
    """A page whose script loops answers no call, and only closing it ends one."""
    from hermetic.browser import turns

    seconds = _SECONDS * pace.factor() if wish.deadline is None else wish.deadline
    late: list[HermeticError] = []

    def give_up() -> None:
        cause = f"{picture.path} was not taken within {seconds:g} s"
        fix = f"end the script that loops, or run: {picture.command} --deadline {seconds * 3:g}"
        late.append(HermeticError("X_SHOT_MISSING", cause, fix))
        chromium.of(sandbox).dismiss(page.context)

    page.set_default_navigation_timeout(0)
    timer = turns.after(page, seconds or math.inf, give_up)
    try:
        yield
    finally:
        timer.cancel()
        if late:
            raise late[0] from None


def _dress(watch: Watch, picture: Picture) -> None:
    width, height = picture.viewport
    if watch.page.viewport_size != {"width": width, "height": height}:
        watch.page.set_viewport_size({"width": width, "height": height})
    watch.page.emulate_media(color_scheme="dark" if picture.theme == "dark" else "light")


def _photograph(watch: Watch, session: "CDPSession", picture: Picture) -> None:
    from hermetic.browser.accessibility.reading import Reading

    page = watch.page
    frame = page.evaluate(asset("frame.js"), picture.state and shell.HOST)
    box = frame["box"]
    if max(box["width"], box["height"]) > LONGEST:
        picture.notes.append(f"is cut at {LONGEST} pixels")
        box |= {side: min(box[side], LONGEST) for side in ("width", "height")}
    if frame["overflow"] > 0:
        picture.notes.append(f"overflows its viewport by {frame['overflow']} pixels")
    if frame["empty"]:
        picture.notes.append("shows nothing")
    # Playwright's own screenshot takes several more round trips and frames.
    asked = {"clip": box | {"scale": 1}, "captureBeyondViewport": frame["beyond"]}
    picture.png = b64decode(session.send("Page.captureScreenshot", asked)["data"])
    if picture.audited:
        picture.notes += [f"accessibility: {each}" for each in Reading(page, []).findings(session)]
    picture.notes += watch.notes


def _note_twins(planned: list[Picture]) -> None:
    light = {(each.command, each.png) for each in planned if each.theme == "light" and each.png}
    for picture in planned:
        if picture.theme == "dark" and (picture.command, picture.png) in light:
            picture.notes.append("looks the same in both themes")
