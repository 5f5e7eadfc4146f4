"""Plain Pydantic models, as people write them: no `extra="forbid"`, and defaults for what may be missing."""

import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field


class Address(BaseModel):
    name: str
    street: str
    city: str | None = None
    zip: str | None = None


class Person(BaseModel):
    name: str
    age: int | None = None
    email: str | None = None
    occupation: str | None = None


class Event(BaseModel):
    title: str
    date: datetime.date
    location: str | None = None


class Item(BaseModel):
    name: str
    quantity: int


class Order(BaseModel):
    order_id: str = Field(pattern=r"^[A-Z]{2}-\d{4}$")
    items: list[Item]
    customer: str | None = None


class Stock(BaseModel):
    counts: dict[str, int]


class Review(BaseModel):
    product: str
    sentiment: Literal["positive", "negative", "neutral"]
    stars: int | None = Field(None, ge=1, le=5)


class Card(BaseModel):
    method: Literal["card"]
    last_four: str = Field(pattern=r"^\d{4}$")


class Transfer(BaseModel):
    method: Literal["transfer"]
    bank: str


class Payment(BaseModel):
    amount: float
    paid_by: Card | Transfer


class Book(BaseModel):
    isbn: str | None = None
    year: int | None = None
    author: str | None = None
    title: str | None = None


class Contact(BaseModel):
    name: str
    phone: str = Field(pattern=r"^\d{3}-\d{3}-\d{4}$")
    company: str | None = None


class LogLine(BaseModel):
    level: Literal["info", "warning", "error"]
    timestamp: datetime.datetime
    service: str | None = None


class Device(BaseModel):
    name: str
    settings: dict[str, Any]


class Weather(BaseModel):
    """Gets the weather in a city."""

    city: str
    unit: Literal["celsius", "fahrenheit"] | None = None
    days: int | None = None


class Search(BaseModel):
    """Searches the shop's products."""

    query: str
    max_price: float | None = None
    limit: int = Field(10, le=100)


class Meeting(BaseModel):
    """Puts a meeting in the calendar."""

    title: str
    date: datetime.date
    attendees: list[str] = []
    room: str | None = None


class Update(BaseModel):
    """Changes fields of a customer's record."""

    customer_id: int
    fields: dict[str, Any]


class Clock(BaseModel):
    """Gets the current time."""
