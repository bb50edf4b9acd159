"""The ways to say when. No collection is needed to read them."""

from datetime import date

import pytest

from hxman.search.parsing.date_patterns import period_rule
from hxman.search.parsing.grammar import found_by
from hxman.search.parsing.numerals import DecimalNumber
from hxman.search.parsing.tokens import Tokens

WEDNESDAY = date(2025, 3, 12)

LABELS = {
    "2015": ["2015", "2015年", "the year 2015", "二〇一五年", "２０１５", "ten years ago"],
    "2015-07": [
        "july 2015",
        "Jul. 2015",
        "2015 July",
        "2015-07",
        "7/2015",
        "2015年七月",
        "july '15",
    ],
    "2024-01-22": [
        *("22 january 2024", "January 22nd, 2024", "22nd of Jan 2024", "2024/01/22", "22.1.2024"),
        *("1/22/2024", "22-01-2024", "2024年1月22号", "去年一月二十二日"),
    ],
    "2024-03-04, 2024-04-03": ["3/4/2024"],
    "2024-04-03": ["3.4.2024", "20240403"],
    "../2015-03-12": ["older than 10 years", "more than ten years ago"],
    "--07": ["july", "七月"],
    "--07-04": ["4th of july", "july 4", "7月4日"],
    "--03-12": ["on this day", "today in other years", "那年今日"],
    "2018/2020": ["2018-2020", "2018–20", "from 2018 to 2020", "between 2018 and 2020"],
    "2019-06/2019-08": ["summer 2019", "june to august 2019", "2019年6月到8月", "2019年的夏天"],
    "2018-11/2019-02": ["november to february 2019"],
    "2019-06-12/2019-06-15": ["12-15 june 2019", "june 12 to 15, 2019"],
    "2019-09/2019-12": ["late 2019", "2019年底"],
    "2019-06-21/2019-06-30": ["end of june 2019", "2019年6月下旬"],
    "2019-07/2019-09": ["Q3 2019"],
    "2023-06/2023-08": ["summer before last", "summer of '23"],
    "2020-01/2020-02, 2020-12": ["winter 2020"],
    "../2018": ["before 2019", "until 2018", "2019年以前"],
    "2019/..": ["after 2018", "since 2019", "2019 onwards", "2019年以来"],
    "2024-05/..": ["since may"],
    "1990/1999": ["1990s", "90s", "'90s", "nineties", "九十年代", "九〇年代"],
    "2020/2029": ["20s", "twenties"],
    "2025-03-11": ["yesterday", "昨天", "last tuesday"],
    "2025-03-05": ["last wednesday", "7 days ago"],
    "2025-03-03/2025-03-09": ["last week", "a week ago", "上周", "上个星期"],
    "2025-03-08/2025-03-09": ["last weekend", "上周末", "past weekend", "this weekend"],
    "2025-03-01/2025-03-02, 2025-03-08/2025-03-09": ["last two weekends"],
    "2025-03-03/2025-03-12": ["last 10 days", "最近十天"],
    "2025-03-06/2025-03-12": ["past week", "last 7 days", "this past week"],
    "2025-03-10/2025-03-12": ["last two or three days", "这两三天"],
    "2025-02-13/2025-03-12": ["past month"],
    "2024-03-13/2025-03-12": ["past year", "last 12 months", "less than a year ago"],
    "2020/2024": ["a few years ago", "several years ago", "前几年"],
    "2022/2023": ["两三年前", "two or three years ago", "2-3 years ago", "两到三年前"],
    "2025-03-07/2025-03-08": ["四五天前"],
    "2000": ["twenty five years ago", "twenty-five years ago", "二十五年前"],
    "--06-21": ["twenty first of june", "june twenty one"],
    "2024-12": ["three months ago", "三个月前", "last december"],
    "2023": ["two years ago", "前年", "两年前", "兩年前"],
    "2024-06/2024-08": ["last summer", "this summer", "去年夏天", "summer last year"],
    "2024-12/2025-02": ["last winter"],
    "2024-03-12": ["a year ago today", "去年今天"],
    "2024-12-24/2024-12-26": ["last christmas", "xmas 2024", "2024年圣诞节"],
    "2019-12-31/2020-01-01": ["new year 2020", "new year's eve 2019"],
    "2024-03-29/2024-04-01": ["easter 2024"],
    "2023-11-23/2023-11-24": ["thanksgiving 2023"],
    "2020-01-24/2020-01-31": ["2020年春节", "chinese new year 2020", "2020年春節"],
    "2024-09-16/2024-09-18": ["2024中秋", "mid-autumn festival 2024"],
}


def label_of(text, today=WEDNESDAY):
    """The label of the first reading that takes the whole text."""
    tokens = Tokens(text)
    read = found_by(period_rule(today), tokens)
    return next((period.label for period, span in read if len(span) == len(tokens)), None)


@pytest.mark.parametrize(("label", "texts"), LABELS.items())
def test_the_ways_to_say_a_period(label, texts):
    assert {text: label_of(text) for text in texts} == dict.fromkeys(texts, label)


@pytest.mark.parametrize(
    "text", ["30 february 2024", "2023-02-29", "13/13/2024", "2020-2018", "1850", "2077", "1995s"]
)
def test_what_is_no_period(text):
    assert label_of(text) is None


def test_periods_that_depend_on_the_day():
    assert label_of("past month", date(2025, 3, 31)) == "2025-03"
    assert label_of("past year", date(2024, 2, 29)) == "2023-03/2024-02"
    assert label_of("this weekend", date(2025, 3, 15)) == "2025-03-15/2025-03-16"


@pytest.mark.parametrize("text", ["a hundred and five years ago", "二三十年前", "十几年前"])
def test_a_part_of_a_number_is_no_count(text):
    assert found_by(period_rule(WEDNESDAY), Tokens(text)) == []


NUMBERS = {
    15: ["十五", "fifteen"],
    25: ["twenty five", "twenty-five", "二十五"],
    105: ["一百零五", "a hundred and five"],
    150: ["一百五", "一百五十", "one hundred fifty"],
    2005: ["两千零五", "二〇〇五", "two thousand and five"],
    2500: ["两千五", "2千5", "2千500", "twenty five hundred", "2,500"],
    15_000: ["一万五", "一万五千", "1万5", "fifteen thousand"],
    125_000: ["十二万五"],
    None: ["两三", "三四百", "十七八", "几百", "五六七八"],
}


def number_in(text):
    tokens = Tokens(text)
    read = found_by(DecimalNumber(), tokens)
    return next((number for number, span in read if len(span) == len(tokens)), None)


@pytest.mark.parametrize(("number", "texts"), NUMBERS.items())
def test_the_ways_to_write_a_number(number, texts):
    assert {text: number_in(text) for text in texts} == dict.fromkeys(texts, number)
