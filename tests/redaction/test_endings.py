import unicodedata

import pytest

from memwarden.redaction import InflectedValues


def look(name, text, others=()):
    """What would be cut, and what is only close."""
    person = InflectedValues([name], lambda spelling: spelling in others)
    cut = [text[span.start : span.end] for span in person.find(text)]
    close = [text[span.start : span.end] for span in person.close(text)]
    assert person.might_hold(text) or not (cut or close)
    return cut, close


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize(
    ("name", "marked"),
    [
        ("김민수", "어제 [김민수가] 전화했습니다"),
        ("김민수", "[김민수님께서는] 오셨다"),
        ("김 민수", "[김민수에게서] 온 편지"),
        ("김민", "[김민에게] 전화"),
        ("田中太郎", "昨日[田中太郎]さんが来た"),
        ("田中 太郎", "[田中太郎]は来ない"),
        ("マリア", "[マリア]の本"),
        ("李华", "[李华]明天来"),
        ("สมชาย ใจดี", "เมื่อวานคุณ[สมชาย ใจดี]โทรมา"),
        ("Jonas Weigel", "[Jonas Weigel]이 왔다"),
        ("Jonas Weigel", "[Jonas Weigels] Auto"),
        ("Weigel, Jonas", "Das ist [Jonas Weigels] neues Auto"),
        ("Jürgen Müller", "[Juergen Muellers] Frau"),
        ("Jonas Weigel", "[Jonas Weigel]'s car"),
        ("Jan Kowalski", "list od [Jana Kowalskiego]"),
        ("Jan Kowalski", "z [Janem Kowalskim]"),
        ("Anna Kowalska", "dla [Anny Kowalskiej]"),
        ("Hana Nováková", "s [Hanou Novákovou]"),
        ("Pavel Hájek", "pro [Pavla Hájka]"),
        ("Иван Петров", "звонили [Ивану Петрову]"),
        ("Иван Петров", "с [Иваном Петровым]"),
        ("Мария Иванова", "у [Марии Ивановой]"),
        ("Сергей Белый", "для [Сергея Белого]"),
        ("Γιώργος Παπαδόπουλος", "του [Γιώργου Παπαδόπουλου]"),
        ("Matti Virtanen", "[Matti Virtasen] auto"),
        ("Aino Korhola", "soitin [Aino Korholalle]"),
        ("Ayşe Yılmaz", "[Ayşe Yılmaz]'ın evi"),
        ("Ayşe Yılmaz", "[Ayşe Yılmazdan] geldi"),
        ("Kovács Anna", "írtam [Kovács Annának]"),
        ("Nagy Péter", "[Nagy Péterrel] beszélt"),
        ("דוד כהן", "שלחתי [לדוד כהן] מכתב"),
    ],
)
def test_a_name_goes_with_its_ending(name, marked, form):
    before, spelling, after = unicodedata.normalize(form, marked).replace("]", "[").split("[")
    assert look(name, before + spelling + after) == ([spelling], [])


@pytest.mark.parametrize(
    ("name", "text", "spelling"),
    [
        ("김민", "김민수가 왔다", "김민수가"),
        ("김민", "김민은 왔다", "김민은"),
        ("김민수", "김민수진 씨", "김민수진"),
        ("王小", "王小明来了", "王小明"),
        ("山田花", "山田花子さん", "山田花子"),
        ("Andrea", "Andreas Berg kam", "Andreas"),
        ("Chris", "Christen called", "Christen"),
        ("マリ", "マリアの本", "マリア"),
        ("Jonas Weigel", "Jonas Weigelt kam", "Jonas Weigelt"),
        ("Jonas Weigel", "Jonas Weigelmanns Auto", "Jonas Weigelmanns"),
        ("John William", "John Williams called Bo", "John Williams"),
        ("Anna Peter", "Anna Peters sagte Nein", "Anna Peters"),
        ("Daniel Weber", "Daniela Weber kam", "Daniela Weber"),
        ("Jan Novák", "Jana Nováková volala", "Jana Nováková"),
        ("Ann Hay", "Ann Hayden called", "Ann Hayden"),
        ("Ann Lee", "for Ann Lee-Wong", "Ann Lee-Wong"),
        ("Anna Kovács", "írtam Kovács Annának", "Kovács Annának"),
    ],
)
def test_what_may_be_another_name_is_only_close(name, text, spelling):
    assert look(name, text) == ([], [spelling])
    assert look(spelling, text)[0] == [spelling]


@pytest.mark.parametrize(
    ("name", "other", "text"),
    [
        ("Александр Иванов", "Александра Иванова", "Александра Иванова звонила"),
        ("Anna Peter", "Anna Peters", "Gestern hat Anna Peters Brot gekauft"),
        ("张三", "张三丰", "张三丰来了"),
    ],
)
def test_a_known_person_overrules_the_grammar(name, other, text):
    assert look(name, text)[0]
    assert look(name, text, [other]) == ([], [other])


@pytest.mark.parametrize(("name", "text"), [("Ann Lee", "annual leeway"), ("Will", "Wills Act")])
def test_words_are_not_even_close(name, text):
    assert look(name, text) == ([], [])
