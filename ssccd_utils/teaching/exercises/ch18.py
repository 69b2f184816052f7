"""Checks for chapter 18, strategies and mistakes."""

import numpy as np

from ..checks import Answer, compare


def share_of_mistakes(answer: Answer) -> None:
    cases = [([0.7, 0.2, 0.1], [0.9, 0.6, 0.5]), ([0.25, 0, 0.75], [0.4, np.nan, 0.88])]
    for prevalence, reliability in np.array(cases):
        errors = 1 - reliability
        wrong, right = prevalence * errors, prevalence * reliability
        shares = wrong / np.nansum(wrong)
        mistakes = {
            "Those are shares of all pictures. Divide by their sum.": wrong,
            "Those are the shares of the right decisions.": right / np.nansum(right),
            "Weight each strategy by its prevalence.": errors / np.nansum(errors),
            "A concept that never leads should get 0, not NaN.": shares,
            "One NaN has spoilt the sum. Replace it by 0 first.": np.full(3, np.nan),
        }
        compare(answer(prevalence, reliability), np.nan_to_num(shares), mistakes)


def reliability_at_rate(answer: Answer) -> None:
    for old, rate in [(0.8, 0.1), (0.55, 0.7)]:
        right, wrong = old * rate, (1 - old) * (1 - rate)
        swapped = old * (1 - rate) / (old * (1 - rate) + (1 - old) * rate)
        mistakes = {
            "Divide by the group's new size, right and wrong together.": right,
            "The number of wrong decisions changes too.": right / (right + (1 - old) / 2),
            "The rate is the share of the predicted class, not of the other.": swapped,
        }
        compare(answer(old, rate), right / (right + wrong), mistakes)


def margin_leaders(answer: Answer) -> None:
    rng = np.random.default_rng(0)
    u, s = rng.random((12, 4)), np.array([[5.0, 3, 0, 2], [4.5, 1, 2.5, 3.5]])
    called = np.arange(12) % 2
    gaps = s[called] - s[1 - called]
    mistakes = {
        "Those lead the logit. Subtract the other class's sensitivities.": u * s[called],
        "Keep the sign: evidence for the other class does not lead.": abs(u * gaps),
        "The margin is towards each picture's own predicted class.": u * (s[1] - s[0]),
        "Multiply by the coefficients.": gaps,
    }
    leaders = {message: scores.argmax(axis=1) for message, scores in mistakes.items()}
    compare(answer(u, s, called), (u * gaps).argmax(axis=1), leaders)
