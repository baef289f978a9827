"""Which words a column's name is taken to hold."""

import pytest

from churn_etl.init.words import mentions


@pytest.mark.parametrize(
    ("name", "meaning"),
    [
        ("unit_price", "per_seat"),
        ("unitprice", "per_seat"),
        ("PRICEPERSEAT", "per_seat"),
        ("Einzelpreis", "per_seat"),
        ("amountcents", "cents"),
        ("amount_minor_units", "cents"),
        ("Listenpreis", "amount"),
        ("Monatsgebu\u0308hr", "amount"),
        ("costs", "amount"),
        ("jaartarief", "yearly"),
        ("annualized_revenue", "yearly"),
        ("MwSt", "tax"),
        ("last_day", "last_day"),
        ("月額料金", "monthly"),
        ("jaarlijks_bedrag", "yearly"),
        ("Jaarlidmaatschap", "yearly"),
        ("prijs_per_boekjaar", "yearly"),
        ("Beitrag_Schuljahr", "yearly"),
        ("fullyearprice", "yearly"),
        ("Årspris", "yearly"),
        ("costo", "amount"),
        ("coste", "amount"),
        ("basecost", "amount"),
        ("rental", "amount"),
        ("listpris", "amount"),
        ("importe_centimos", "cents"),
        ("importo_centesimi", "cents"),
        ("price_per_users", "per_seat"),
        ("tarifa_unitaria", "per_seat"),
        ("termijn", "commitment"),
        ("initialterm", "commitment"),
        ("pagos", "charges"),
        ("stopped_because", "end"),
        ("beëindiging", "end"),
    ],
)
def test_a_word_is_found_in_a_compound(name, meaning):
    assert mentions(name, meaning)


@pytest.mark.parametrize(
    ("name", "meaning"),
    [
        ("Opportunity Amount", "per_seat"),
        ("opportunityamount", "per_seat"),
        ("amount_minor_units", "per_seat"),
        ("amountminorunits", "per_seat"),
        ("recent_price", "cents"),
        ("recent_subscription_price", "cents"),
        ("fitness_center_fee", "cents"),
        ("discountpercent", "cents"),
        ("current_seats", "amount"),
        ("amount", "monthly"),
        ("model_price", "monthly"),
        ("total_seats_amount", "per_seat"),
        ("cuota_comunitaria", "per_seat"),
        ("united_price", "per_seat"),
        ("enterprise_seats", "amount"),
        ("discount_percentage", "days"),
        ("terminated", "commitment"),
        ("gender", "end"),
    ],
)
def test_letters_that_spell_a_word_by_chance_are_not_that_word(name, meaning):
    assert not mentions(name, meaning)
