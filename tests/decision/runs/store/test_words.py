import pytest

from hermes_agent.decision.runs.store.search import words


def finds(query, text):
    wanted = set(words.of_query(query))
    return bool(wanted) and wanted <= set(words.of_text(text))


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("cafe\u0301", "Le CAFÉ."),
        ("cafe", "Le café."),
        ("STRASSE", "Hauptweg oder Straße"),
        ("ΟΔΟΣ", "η οδός"),
        ("ISPARTA istanbul", "\u0131sparta İstanbul"),
        ("abc123", "\uff21\uff22\uff23\uff11\uff12\uff13"),
        ("o'neil", "O\u2019Neil"),
        ("neil", "O'Neil's"),
        ("退款", "请帮我办理退款手续"),
        ("茶", "我要买茶叶"),
        ("A17 订单", "订单A17已取消"),
        ("ガス", "\uff76\uff9e\uff7dの料金"),
        ("환불", "주문을 환불해주세요"),
        ("คืนเงิน", "กรุณาคืนเงินให้ฉัน"),
        ("वापसी", "पैसे की वापसी करें"),
        ("a-17", "(order A\u201117)"),
        ("A17", "order A-17."),
        ("ana@corp.example", "Write to <Ana@Corp.example>."),
        ("corp.example", "ana@corp.example"),
        ('"wool* OR', "silk or\0wool"),
    ],
)
def test_a_word_is_found_however_it_is_written(query, text):
    assert finds(query, text)


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("A-17", "A-18 is a 17"),
        ("A-17", "A-170"),
        ("1.5", "15"),
        ("ana@corp.example", "ana wrote to bo@corp.example"),
        ("退款", "退货和付款"),
        ("カス", "ガス"),
        ("काम", "कम"),
        ("silk OR wool", "wool"),
        ("woo*", "wool"),
        ("%", "100%"),
    ],
)
def test_other_words_are_not_found(query, text):
    assert not finds(query, text)
