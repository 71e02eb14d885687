"""Train the demo digit classifier and convert it, remaking everything in models/.

Needs `pip install tensorflow-cpu scikit-learn pillow`. Nothing else in the project does.
With --metadata-only, it describes the models that are there again, and needs none of those.
"""

import argparse
import io
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from pytflite.format import metadata
from pytflite.format.reader import load_model
from pytflite.format.writer import TableWriter, write_model

MODELS = Path(__file__).resolve().parents[1] / "models"
LABELS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
LABEL_FILE = "digits_labels.txt"
KERAS_SAMPLES = 32
# Members of the metadata schema's unions and enumerations.
GREY, IMAGE, FEATURES, NORMALIZATION, AXIS_LABELS = 2, 2, 1, 1, 2


def load_data():
    """8x8 images as 8-bit pixels, split into training and test sets."""
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    digits = load_digits()
    pixels = np.round(digits.images * (255 / 16)).astype(np.uint8)[..., None]
    return train_test_split(
        pixels, digits.target, test_size=0.2, random_state=0, stratify=digits.target
    )


def to_input(pixels):
    return pixels.astype(np.float32) / 255


def train(images, labels):
    import keras

    keras.utils.set_random_seed(0)
    layers = keras.layers
    image = keras.Input((8, 8, 1), batch_size=None, name="image")
    stem = layers.Conv2D(16, 3, padding="same", activation="relu", name="stem")(image)
    x = layers.DepthwiseConv2D(3, padding="same", activation="relu", name="depthwise")(stem)
    x = layers.Conv2D(16, 1, name="pointwise")(x)
    x = layers.Add(name="residual")([stem, x])
    x = layers.MaxPooling2D(name="pool")(x)
    x = layers.Conv2D(32, 3, activation="relu", name="features")(x)
    x = layers.Dense(10, name="logits")(layers.Flatten(name="flatten")(x))
    model = keras.Model(image, layers.Softmax(name="scores")(x), name="digits")
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    model.fit(images, labels, epochs=40, verbose=0)
    return model


def convert(model, calibration=None):
    """float32 or, given images to calibrate on, int8 from end to end."""
    import keras
    import tensorflow as tf

    with tempfile.TemporaryDirectory() as folder:
        archive = keras.export.ExportArchive()
        archive.track(model)
        signature = [tf.TensorSpec((1, 8, 8, 1), tf.float32, "image")]
        archive.add_endpoint("serving_default", lambda image: {"scores": model(image)}, signature)
        archive.write_out(folder, verbose=False)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        if calibration is not None:
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
            converter.representative_dataset = lambda: ([image[None]] for image in calibration)
            converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
            converter.inference_input_type = converter.inference_output_type = tf.int8
        return converter.convert()


def card():
    """TFLITE_METADATA, which says how pixels are scaled and where the labels are."""
    writer = TableWriter()
    table = writer.table

    def content(kind, properties):
        return table("Content", content_properties_type=kind, content_properties=properties)

    scaling = table("NormalizationOptions", mean=[0], std=[255])
    image = table(
        "TensorMetadata",
        name="image",
        content=content(IMAGE, table("ImageProperties", color_space=GREY)),
        process_units=[table("ProcessUnit", options_type=NORMALIZATION, options=scaling)],
    )
    scores = table(
        "TensorMetadata",
        name="scores",
        content=content(FEATURES, table("ImageProperties")),  # any table with no fields will do
        associated_files=[table("AssociatedFile", name=LABEL_FILE, type=AXIS_LABELS)],
    )
    ends = table("SubGraphMetadata", input_tensor_metadata=[image], output_tensor_metadata=[scores])
    root = table("ModelMetadata", name="digits", subgraph_metadata=[ends])
    writer.builder.Finish(root, metadata.IDENTIFIER)
    return bytes(writer.builder.Output())


def describe(path):
    """Add the metadata and the labels to a model's file. Its graph and weights stay as they are."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        # A ZipInfo has a fixed date, so the same model gives the same bytes.
        files.writestr(zipfile.ZipInfo(LABEL_FILE), (MODELS / LABEL_FILE).read_bytes())
    model = load_model(path)
    entries = {**model.metadata, metadata.ENTRY: card()}
    path.write_bytes(write_model(replace(model, metadata=entries, attached_zip=archive.getvalue())))


def train_and_convert():
    from PIL import Image

    train_pixels, test_pixels, train_labels, test_labels = load_data()
    model = train(to_input(train_pixels), train_labels)
    (MODELS / "digits_float32.tflite").write_bytes(convert(model))
    (MODELS / "digits_int8.tflite").write_bytes(convert(model, to_input(train_pixels[:300])))
    (MODELS / LABEL_FILE).write_text("".join(f"{label}\n" for label in LABELS))

    (MODELS / "samples").mkdir(exist_ok=True)
    for digit, label in enumerate(LABELS):
        pixels = test_pixels[test_labels == digit][0, ..., 0]
        Image.fromarray(pixels).save(MODELS / "samples" / f"{label}.png")

    images = to_input(test_pixels)
    scores = model.predict(images, verbose=0)
    np.savez_compressed(MODELS / "digits_test.npz", image=images, labels=test_labels)
    np.savez_compressed(
        MODELS / "digits_keras.npz", image=images[:KERAS_SAMPLES], scores=scores[:KERAS_SAMPLES]
    )
    print(f"Keras is right on {np.sum(scores.argmax(1) == test_labels)} of {len(test_labels)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--metadata-only", action="store_true")
    if not parser.parse_args().metadata_only:
        train_and_convert()
    for path in MODELS.glob("digits_*.tflite"):
        describe(path)


if __name__ == "__main__":
    main()
