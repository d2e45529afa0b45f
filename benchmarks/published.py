"""Others' figures on the v4 tasks. docs/results.md names their sources."""

TASKS = ["HalfCheetah-v4", "Hopper-v4", "Walker2d-v4", "Ant-v4", "Humanoid-v4"]
STEPS = [50_000, 100_000, 200_000, 300_000, 1_000_000]

# Plain SAC, over ten seeds: its mean return at those steps, the standard deviation at the last,
SAC = {
    "HalfCheetah-v4": [4212, 6156, 7679, 8593, 11321],
    "Hopper-v4": [530, 1103, 2342, 2160, 2787],
    "Walker2d-v4": [384, 690, 1946, 2470, 4536],
    "Ant-v4": [448, 747, 2296, 3532, 5734],
    "Humanoid-v4": [481, 632, 994, 3015, 4826],
}
SAC_SPREAD = dict(zip(TASKS, [1108, 868, 495, 674, 1679], strict=True))
# and its median steps to a good policy.
SAC_STEPS = dict(zip(TASKS, [483_000, 183_000, 383_000, 358_000, 358_000], strict=True))

# The variants' mean returns on Walker2d at 50,000 and 100,000 steps.
WALKER = {
    "softlearning": ("SAC", 384, 690),
    "redq": ("REDQ", 1341, 3459),
    "droq": ("DroQ", 1114, 2277),
    "crossq": ("CrossQ", 1096, 3914),
    "simba": ("SimbaV2, its successor", 601, 3023),
    "xqc": ("XQC", 2374, 3612),
    "flashsac": ("FlashSAC", None, 3299),
}
