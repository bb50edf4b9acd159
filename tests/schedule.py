"""Which tests are slow, which start first, and which need no second run on the cluster."""

from collections import Counter

import pytest
from locations import TESTS

# Modules that train, start many processes or drive a browser. They start first, the longest at
# the top, so that no worker is left alone with a long module at the end.
SLOW_MODULES = [
    "server/test_page_jobs.py",
    "server/test_page_library.py",
    "models/test_real_model.py",
    "ingest/test_trained_model.py",
    "docs/test_tutorials.py",
    "server/test_page.py",
    "server/test_storefront.py",
    "install/test_slim.py",
    "methods/test_paper.py",
    "ingest/test_partitions_and_copies.py",
    "research/test_bench.py",
    "research/test_bench_own.py",
    "ingest/test_watch.py",
    "maintenance/test_duplicates.py",
    "server/test_service.py",
    "server/test_readiness.py",
    "server/test_guards.py",
    "server/test_served_files.py",
    "server/test_accounts.py",
    "methods/test_hxman.py",
    "methods/test_scorer.py",
    "models/test_pair_training.py",
    "research/test_bench_networks.py",
    "ingest/test_crashes.py",
    "models/test_summaries.py",
    "research/test_old_results.py",
    "facade/test_public_types.py",
    "models/test_fine_tuning.py",
    "install/test_wheel.py",
]

# These test code above the store, and ask little of a store that its contract does not. Only every
# eighth test of each runs again on the cluster, unless pytest is given --all-on-cluster.
ABOVE_THE_STORE = [
    "facade/test_responses.py",
    "facade/test_shop_settings.py",
    "ingest/test_annotations.py",
    "ingest/test_changing_library.py",
    "ingest/test_cut_tables.py",
    "ingest/test_layers.py",
    "ingest/test_meaning.py",
    "ingest/test_ocr_and_speech.py",
    "ingest/test_pair_codes.py",
    "ingest/test_pending.py",
    "ingest/test_skipped_files.py",
    "ingest/test_sync.py",
    "ingest/test_trained_model.py",
    "ingest/test_watch.py",
    "maintenance/test_check_keys.py",
    "maintenance/test_duplicates.py",
    "media/test_videos.py",
    "schema/test_field_tests.py",
    "search/test_column_names.py",
    "search/test_hybrid.py",
    "search/test_paging.py",
    "search/test_parsing.py",
    "search/test_products.py",
    "search/test_words.py",
    "server/test_api.py",
    "server/test_service.py",
]
RERUN_EVERY = 8


def module_of(test):
    return test.path.relative_to(TESTS).as_posix()


def is_a_rerun_on_the_cluster(test):
    parameters = test.callspec.params if hasattr(test, "callspec") else {}
    return parameters.get("new_url_or_none") == "cluster"


def mark_slow(tests):
    """Mark what `make test-quick` leaves out."""
    for test in tests:
        if (
            module_of(test) in SLOW_MODULES
            or test.get_closest_marker("real")
            or "cluster_url" in test.fixturenames
            or is_a_rerun_on_the_cluster(test)
        ):
            test.add_marker(pytest.mark.slow)


def start_of(test):
    """Return a key that sorts the slow modules first, and keeps the order within a module."""
    module = module_of(test)
    return SLOW_MODULES.index(module) if module in SLOW_MODULES else len(SLOW_MODULES)


def needless_reruns(tests):
    """Return the reruns on the cluster that `ABOVE_THE_STORE` spares."""
    needless = []
    seen = Counter()
    for test in filter(is_a_rerun_on_the_cluster, tests):
        module = module_of(test)
        if module in ABOVE_THE_STORE and seen[module] % RERUN_EVERY:
            needless.append(test)
        seen[module] += 1
    return needless
