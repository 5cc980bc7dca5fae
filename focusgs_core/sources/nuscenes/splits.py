"""The official splits of nuScenes (Caesar et al., 2020). The scenes that do not validate train."""

_VAL = (
    "3 12-18 35-36 38-39 92-110 221 268-278 329-332 344-346 519-524 552-565 625-627 629-630 632-638 770-771 775"
    " 777-778 780-784 794-800 802 904-917 919-931 962-963 966-969 971-972 1059-1073"
)
_MINI_VAL = "103 916"


def val_scene_names(version: str) -> set[str]:
    spans = [span.split("-") for span in (_MINI_VAL if version == "v1.0-mini" else _VAL).split()]
    return {f"scene-{number:04}" for span in spans for number in range(int(span[0]), int(span[-1]) + 1)}
