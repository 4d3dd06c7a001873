from django.db import migrations


def seed(apps, schema_editor):
    deliveries = apps.get_model("shop", "Delivery").objects.using(schema_editor.connection.alias)
    deliveries.create(code="post", cents=400)
    deliveries.create(code="courier", cents=900)


def unseed(apps, schema_editor):
    apps.get_model("shop", "Delivery").objects.using(schema_editor.connection.alias).all().delete()


class Migration(migrations.Migration):
    dependencies = [("shop", "0001_initial")]
    operations = [migrations.RunPython(seed, unseed)]
