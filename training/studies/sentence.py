"""`beliefgym infer sentence`: score a sentence on a video's detections, or describe them."""

import json
from dataclasses import dataclass
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from tyro.conf import Positional

from beliefgym.errors import InputError, require_choice, require_number

from ...world_models.fetch import uses
from ...world_models.fetch.detections import Candidates, Detections, candidates_of
from ...world_models.fetch.grammar import readings, sentence_for
from ...world_models.fetch.meanings import Meaning, query_of
from ...world_models.fetch.tracker import COURSE, Parse, parse
from ...world_models.fetch.words import COLOURS, ENGLISH, KINDS
from ..outputs import OnProgress, ignore_progress
from .boxes import MAX_FRAMES, Boxes, read_boxes
from .study import Study

FORMAT = 1
_WALKING, _SLOWEST = 0.13, 0.07
"""Heights of a person in a tenth of a second."""


@dataclass(frozen=True)
class InferSentence(Study):
    """Score a sentence on the detections of a video, or describe them, and draw the tracks."""

    detections: Positional[Path]
    """MOTChallenge CSV: frame, id, bb_left, bb_top, bb_width, bb_height, conf, class."""
    say: str | None = None
    """A sentence, a phrase or a question. If none is given, the detections are described."""
    fps: float | None = None
    """The frames a second. If not given, 10; or more, if all motion would then be a crawl."""
    classes: tuple[str, ...] = ()
    """The nouns for the file's own classes, as in 1=person 27=bag."""

    files = ("sentence.json", "tracks.csv", "tracks.png")

    def run(self, out: Path, on_progress: OnProgress = ignore_progress) -> list[str]:
        meanings = [] if self.say is None else readings(self.say)
        require_number("--fps", 10 if self.fps is None else self.fps, 5, 1000)
        classes = {
            name: noun for name, _, noun in (each.lower().partition("=") for each in self.classes)
        }
        for noun in classes.values():
            require_choice("noun in --classes", noun, KINDS)
        boxes = read_boxes(self.detections, classes)
        if boxes.table["colour"].to_numpy().max() < 0 and any(
            a.word in COLOURS for m in meanings for a in m.atoms
        ):
            raise InputError(
                f"The sentence names a colour, and {self.detections} has no colour column."
            )
        on_progress("tracking", 0, 1)
        fps, seen, numbers, clip = self._sampled(boxes)
        judged = sorted((uses.judge(each, clip) for each in meanings), key=lambda j: -j.score)
        judged = judged if meanings else list(filter(None, [uses.describe(clip)]))
        best = judged[0] if judged else None
        found = best and jax.device_get(parse(query_of(best.meaning, ENGLISH), clip))
        sentence = self.say or (sentence_for(best.meaning) if best else None)
        result = {"format": FORMAT, "sentence": sentence, "score": best and round(best.score, 2)}
        result |= {"is_true": best and best.score > 0, "fps": fps}
        result["readings"] = [{"meaning": str(m), "score": round(score, 2)} for score, m in judged]
        if self.say and meanings[0].is_question:
            result["answer"] = uses.answer(self.say, clip)
        verdict = result.get("answer", "true" if result["is_true"] else "not true")
        headline = (
            f"{sentence}: {verdict}, score {best.score:.1f}"
            if best
            else "Nothing happens that there are words for."
        )
        tracks = _tracks(best and best.meaning, found, numbers, boxes.unit)
        tracks.to_csv(out / self.files[1], index=False, float_format="%.1f")
        _draw(out / self.files[2], headline, seen, numbers, boxes.unit, tracks)
        (out / self.files[0]).write_text(json.dumps(result, indent=1) + "\n", "utf-8")
        guessed = [f"The frames were taken to come {fps:g} a second. Give --fps if not."]
        return (
            [headline]
            + [f"  {score:7.1f}  {meaning}" for score, meaning in judged]
            + guessed * (self.fps is None)
        )

    def _sampled(self, boxes: Boxes) -> tuple[float, Detections, np.ndarray, Candidates]:
        span, fps = np.ptp(boxes.table["frame"].to_numpy()) + 1, self.fps or 10.0
        if not 6 <= span * 10 / fps <= MAX_FRAMES:
            raise InputError(
                f"{self.detections} spans {span:,.0f} frames. At {fps:g} a second, it must last "
                f"from 0.6 to {MAX_FRAMES // 10} seconds."
            )
        seen, numbers = boxes.detections(stride := max(1, round(fps / 10)))
        clip = candidates_of(seen)
        if self.fps is None and (faster := _crawl(clip, len(numbers))) > 1:
            seen, numbers = boxes.detections(faster)
            return 10.0 * faster, seen, numbers, candidates_of(seen)
        return fps, seen, numbers, clip._replace(velocities=clip.velocities * fps / stride / 10)


def _crawl(clip: Candidates, frames: int) -> int:
    """How many times as fast the clip must run for its quickest steady motion to be a walk."""
    speeds = np.linalg.norm(clip.velocities, axis=-1) * (np.asarray(clip.scores) > -0.01)
    quickest = np.sort(speeds.max(1))[-min(10, frames)]
    return (
        1
        if quickest > _SLOWEST
        else int(min(round(_WALKING / max(quickest, 1e-3)), 6, frames // 30))
    )


def _tracks(
    meaning: Meaning | None, found: Parse | None, numbers: np.ndarray, unit: float
) -> pd.DataFrame:
    """The middle of each box's lower edge, in pixels."""
    rows = []
    if meaning and found:
        nouns = {atom.who[0]: atom.word for atom in meaning.atoms if atom.word in KINDS}
        for who, frame in np.argwhere(found.is_seen):
            x, y = unit * found.places[who, frame]
            is_acting = int((found.states[:, frame] == COURSE).any())
            rows.append(
                (int(numbers[frame]), "ABCD"[who], nouns.get(who, "thing"), x, -y, is_acting)
            )
    return pd.DataFrame(rows, columns=["frame", "participant", "noun", "x", "y", "in_event"])


def _draw(
    path: Path, title: str, seen: Detections, numbers: np.ndarray, unit: float, tracks: pd.DataFrame
) -> None:
    figure = Figure((11, 4.6), dpi=110, layout="constrained")
    in_time, in_image = figure.subplots(1, 2)
    frames, slots = np.nonzero(seen.confidences)
    x, y = unit * np.asarray(seen.places)[frames, slots].T
    in_time.plot(numbers[frames], x, ".", color="0.75", ms=3, label="detections")
    in_image.plot(x, -y, ".", color="0.75", ms=3)
    for (name, noun), track in tracks.groupby(["participant", "noun"]):  # type: ignore[misc]
        (line,) = in_time.plot(track["frame"], track["x"], label=f"{name}: {noun}")
        acting = track[track["in_event"] > 0]
        in_time.plot(acting["frame"], acting["x"], "o", color=line.get_color(), ms=4)
        in_image.plot(track["x"], track["y"], ".-", color=line.get_color())
    in_time.set(xlabel="frame", ylabel="x (pixels)", title="Large dots are the event")
    in_image.set(xlabel="x (pixels)", ylabel="y (pixels)", title="The feet of the boxes")
    in_image.set_aspect("equal", "datalim")
    in_image.invert_yaxis()
    in_time.legend(frameon=False)
    figure.suptitle(title, parse_math=False)
    figure.savefig(path)
