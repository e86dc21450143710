"""False alerts: the share of reports that have one when the reviews' dates are shuffled.

python -m benchmarks.alerts MODEL FILE --date COL [--period UNIT] [--shuffles N]
"""

import argparse

import numpy as np

from aspectra import Rater, analyse
from aspectra.analysis.alerts import detect_alerts
from aspectra.analysis.complaints import Complaints
from aspectra.analysis.periods import Periods
from aspectra.analysis.suppression import select_visible_groups


def main() -> None:
    """Print the alerts on the real dates, and the number of shuffles that have any."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("file")
    parser.add_argument("--date", required=True)
    parser.add_argument("--period")
    parser.add_argument("--shuffles", type=int, default=100)
    arguments = parser.parse_args()

    results = analyse(
        Rater.load(arguments.model), arguments.file, date=arguments.date, period=arguments.period
    ).findings
    print(results.tables["alerts"].select("name", "pattern", "period", "share", "baseline_share").write_csv())
    dataset, complaints = results.dataset, Complaints.from_dataset(results.dataset, results.themes)
    assert dataset.dates is not None
    alert_count = 0
    for seed in range(arguments.shuffles):
        periods = Periods.from_dates(dataset.dates.shuffle(seed), arguments.period)
        (is_visible,) = select_visible_groups(np.ones(len(dataset)), [periods.grouping])
        alert_count += not detect_alerts(complaints, periods, is_visible).table.is_empty()
    print(f"{alert_count} of {arguments.shuffles} reports with shuffled dates have an alert.")


if __name__ == "__main__":
    main()
