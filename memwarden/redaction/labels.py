"""The words that say what a value is, as parts of patterns that ignore letter case.

English comes first, then German, Spanish, French, Italian, Dutch, Portuguese, Russian, Chinese and
Japanese. They are matched in a `Reading`, where a space parts ideographs from letters and digits.
"""

_IN_A_WORD = "[a-z0-9_à-ÿа-яё]"  # not an ideograph, since those touch the next word


def whole(words: str) -> str:
    """Return a pattern for these words where they are no part of a longer one."""
    return f"(?<!{_IN_A_WORD})(?:{words})(?!{_IN_A_WORD})"


NUMBER = "number|num|no|nr|n[°º]|nummer|n[uú]m[eé]ro|номер|号码|號碼|号|番号"
IS = "is|was|ist|lautet|war|es|era|est|c'est|è|luidt|é|это|是|为|為|は|는|은"
_OF_MY = "el|le|il|de|del|du|di|do|da|van|mi|mon|ma|mio|mia|meu|minha|mijn|мой|моего|моей|の|的"
# What may stand between a label and its value.
LINK = (
    rf"(?:[ _-]?(?:{NUMBER}|{IS}|{_OF_MY}|id|card|code|it's|reads|ending|ends|with|to|серия|и"
    rf"|in(?= \d{{4}}\b))(?!{_IN_A_WORD})\.?|'s|\([a-z. ]{{2,20}}\)"
    rf"|[ \t\"'`:=(?,、—№-]|#(?= )){{0,10}}"
)

GOV_ID = (
    r"ssn|social security|social insurance|social|passports?|driv(?:er'?s?'?|ing) licen[cs]es?"
    r"|licen[cs]e(?= n[uo])|(?:medical|nursing|professional) licen[cs]es?|dl|dea|npi"
    r"|national (?:id|identity|insurance|identification)|id(?:entity)? card|residence permit"
    r"|(?:state|government|gov|voter|personal|emirates|citizen|resident) id|green card"
    r"|(?:(?<=\bmy )|(?<=\bhis )|(?<=\bher )|(?<=\byour )|(?<!\w ))id(?:entity)?(?= n[uo])"
    r"|tax(?:payer)? (?:id|identification|file|number|code)|ni|nino|nhs|[ei]?tin|ein|sin|tfn|utr"
    r"|medicare|medicaid|aadhaa?r|pan|nric|hkid|cnic|pps|pesel|personnummer|cpr|henkilötunnus"
    r"|steuer-?(?:id|idnr|nummer|nr|identifikationsnummer)|(?:personal)?ausweis(?:nummer|nr)?"
    r"|reisepass(?:nummer|nr)?|pass(?:nummer|nr)|führerschein(?:nummer|nr)?|ahv"
    r"|(?:sozial|renten)versicherungs(?:nummer|nr)|sv-?(?:nummer|nr)"
    r"|pasaporte|dni|nie|nif|curp|rfc(?= [a-z]{4})|rut|cuil|c[eé]dula|seguridad social"
    r"|(?:documento|carn[eé]t?) de identidad|(?:carn[eé]t?|permiso|licencia) de conducir"
    r"|passeport|sécurité sociale|sécu|insee|nir|numéro fiscal|carte (?:nationale )?d'identité"
    r"|permis de conduire|titre de séjour|carte vitale"
    r"|passaporto|codice fiscale|carta d'identità|patente(?: di guida)?|tessera sanitaria"
    r"|bsn|burgerservicenummer|(?:paspoort|rijbewijs|rijksregister|sofi)(?:nummer)?"
    r"|identiteitskaart"
    r"|passaporte|cpf|rg|cnh|contribuinte|cartão de cidadão|carteira de (?:identidade|motorista)"
    r"|паспорт[а]?|паспортные данные|снилс|инн|водительско\w+ удостоверени\w|полис[а]? омс"
    r"|身份[证證]|护照|護照|驾驶证|驾照|社保卡?|税号"
    r"|マイナンバー|個人番号|パスポート|旅券|免許証|在留カード|年金番号|주민등록번호|여권번호"
)
ACCOUNT = (
    r"accounts?|acct?|a/c|routing|sort code|bsb|mrn|medical record|checking|savings"
    r"|(?:customer|client|member|membership|policy|patient|loyalty|subscriber|insurance"
    r"|frequent fl[yi]er)(?= n[uo]| ?#)|(?:member|patient|insurance)(?= id)"
    r"|konto|(?:konto|kunden|mitglieds|patienten|(?:kranken)?versicher(?:ten|ungs))-?(?:nummer|nr)"
    r"|cuenta(?: bancaria)?|n[uú]mero d[eo] (?:cliente|socio|sócio|p[oó]liza|apólice|utente)"
    r"|compte(?: bancaire)?|(?:numéro|n[°o]) (?:de |d')?(?:client|adhérent|assuré)"
    r"|conto(?: corrente)?|(?:codice|numero) cliente"
    r"|(?:rekening|klant|polis|lidmaatschaps|patiënt)(?:en)?(?:nummer|nr)"
    r"|conta(?: corrente| bancária)?"
    r"|сч[её]та?|номер (?:клиента|полиса)"
    r"|[账帐帳][号户號戶]|会员号|客户编号|口座|会員番号|顧客番号|お客様番号|保険証|계좌번호"
)
PLATE = (
    r"(?:licen[cs]e|number|registration|car|vehicle) plates?|plate(?= n[uo]| is|:)"
    r"|(?:car|vehicle) reg(?:istration)?|(?:kfz-|auto)?kennzeichen|nummernschild"
    r"|matr[ií]cula|placa|immatriculation|plaque|targa|kenteken|nummerplaat"
    r"|гос\.? ?номер|номер (?:машины|автомобиля)|车牌|車牌|ナンバープレート|車のナンバー"
)
CARD = (
    r"cards?|cc|ccn|visa|master ?card|amex|american express|discover|maestro|jcb|diners|debit"
    r"|credit|[a-z]{0,6}karte(?:nnummer)?|tarjeta|carte|carta|creditcard|kaart(?:nummer)?"
    r"|cartão|карт[аыуе]|信用卡|银行卡|卡号|カード"
)
PHONE = (
    r"[a-z]{0,6}phones?|t[eé]l|mobile?|cell|fax|landline|whatsapp|msisdn"
    r"|(?:telefon|handy|ruf|mobil|fax)(?:nummer|nr)|telefon|handy|festnetz"
    r"|tel[eé]fono|m[oó]vil|celular|téléphone|portable|cellulare"
    r"|telefoon(?:nummer)?|mobiel|gsm|telefone|telemóvel"
    r"|тел|телефон[ау]?|мобильный|电话|電話|手机|手機|携帯|전화번호"
)
CALL = (
    r"ph|mob|desk|hotline|call(?:s|ed|ing|er|back)?|dial(?:l?ed)?|ring|rang|text(?:s|ed)?|sms"
    r"|messages? (?:to|on|me|at)|signal|reach(?:ed|able)?|contact|answer(?:s|ing)?|voicemail"
    r"|(?:my|his|her|their|your|our|new|home|work|office|direct) (?:number|line)"
    r"|ruf(?:e|en|t)?|anruf(?:en)?|rückruf|erreichbar|meine nummer"
    r"|ll[aá]m(?:ar?|e|en)(?:me|nos)?|mi número|(?:r?appele[rz]|r?appelle|joindre|joignable)"
    r"|mon numéro|(?:ri)?chiam(?:a|are|ate)(?:mi)?|mio numero|bel|bellen|bereikbaar|mijn nummer"
    r"|lig(?:ue|ar?)|meu número|(?:по|пере)?звони(?:те|ть)?|мой номер|致电|拨打|联系|連絡先"
)
# Numbers that are nobody's.
OTHER_NUMBER = (
    r"orders?|invoices?|tickets?|tracking|ref|reference|ids?|sku|isbn|ean|upc|imei|serial|version"
    r"|build|transaction|txn|po|case|confirmation|booking|shipment|part|item|model|timestamp|ts"
    r"|epoch|time|created|updated|amount|total|balance|price|size|bytes|count|port|pid|job|run"
    r"|trace|request|seed|offset|scores?|commit|doi|issue|batch|lot|rows|sum|values?|numbers|code"
    r"|bestellung|rechnung|auftrag|(?:bestell|rechnungs|auftrags|sendungs|artikel)(?:nummer|nr)"
    r"|pedido|factura|referencia|commande|facture|colis|référence|ordine|fattura"
    r"|bestelling|factuur|(?:order|factuur)nummer|encomenda|fatura"
    r"|заказ[ау]?|订单|单号|发票|注文|伝票"
)
BIRTH = (
    r"born|birth ?date|birth ?day|b-?day|date of birth|d\.?o\.?b"
    r"|geboren|geb(?=\.)|geburts(?:datum|tag)|nacimiento|nacid[oa]|nací|nació|cumpleaños"
    r"|naissance|n[ée]e? le|né\(e\) le|nascita|nat[oa] (?:il|a)|compleanno"
    r"|geboortedatum|verjaardag|nascimento|nascid[oa]|nasci|nasceu|aniversário(?! d[aeo] )"
    r"|рождения|родил(?:ся|ась)|д\.р|出生|生日|生于|生年月日|誕生日|생년월일"
)
BIRTH_AFTER = r"geboren|г\. ?р\b|года рождения|出生|生まれ|に生まれ"
# But for English, whose passwords are told from remarks by a dictionary.
PASSWORD = (
    r"passwort|kennwort|contraseña|clave(?: de acceso)?|mot de passe|mdp"  # noqa: S105
    r"|parola d'ordine|wachtwoord|senha|palavra-passe|пароль"
    r"|密码|密碼|口令|パスワード|비밀번호"
)
SHORT_CODE = (
    r"pin|cv[vcn]2?|csc|otp|passcode"
    r"|(?:security|verification|2fa|mfa|door|gate|alarm|access|one-time|backup) code"
    r"|geheimzahl|(?:sicherheits|bestätigungs)code|c[oó]digo de (?:seguridad|segurança|verifica\w+)"
    r"|code (?:secret|confidentiel|de sécurité)|codice di sicurezza|pincode|beveiligingscode"
    r"|пин(?:-код)?|код подтверждения|验证码|暗証番号|認証コード"
)
