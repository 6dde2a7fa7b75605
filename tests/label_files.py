"""Label files for tests. Each holds the box 10, 20, 30, 40 of a cat in an 80×50 image."""

import json

from tests.pictures import save_picture

CAT = [[10, 20, 30, 40]]
BOX = "<bndbox><xmin>11</xmin><ymin>21</ymin><xmax>30</xmax><ymax>40</ymax></bndbox>"
SIZE = "<size><width>80</width><height>50</height></size>"
XML = f"<annotation><filename>a.jpg</filename>{SIZE}<object><name>猫</name>{BOX}</object></annotation>"
YOLO = "0 0.25 0.6 0.25 0.4\n"


def coco(image=None, info=None, more=(), **annotation):
    images = [{"id": 0, "file_name": "a.jpg", "width": 80, "height": 50, **(image or {})}]
    annotations = [{"image_id": 0, "category_id": 3, "bbox": [10, 20, 20, 20], **annotation}]
    categories = [{"id": 3, "name": "猫"}]
    annotations += [annotations[0] | other for other in more]
    return json.dumps({"images": images, "annotations": annotations, "categories": categories, "info": info})


def labelme(*shapes, **fields):
    cat = {"label": "猫", "points": [[30, 20], [10, 40]], "group_id": None, "shape_type": "rectangle", "flags": {}}
    image = {"imagePath": "a.jpg", "imageData": None, "imageHeight": 50, "imageWidth": 80}
    return json.dumps({"version": "5.5.0", "shapes": [cat | shape for shape in shapes or [{}]], **image, **fields})


def lay_out(root, files, image="images/a.jpg", orientation=1):
    for name in [image] if isinstance(image, str) else image:
        save_picture(root / name, orientation=orientation)
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def voc(content):
    return {"Annotations/a.xml": content}


def yolo(content):
    return {"labels/a.txt": content, "labels/classes.txt": "猫\r\n"}
