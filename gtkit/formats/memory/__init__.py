"""Python objects as inputs. They are recognized by duck typing, so none of their libraries is imported."""
