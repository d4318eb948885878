"""The methods and signals that PythonQt is known to expose on both Qt 5.15 and Qt 6.

PySide6 offers many more. docs/desktop.md says how to check a name before adding it.
"""

_NAMES_BY_CLASS = {
    "QObject": "blockSignals children deleteLater",
    "QTimer": "setInterval start stop timeout",
    "QSettings": "setValue value",
    "QFile, QUiLoader": "exists load open",
    "QProcess": """canReadLine exitCode exitStatus kill readAllStandardError readLine
        setProcessEnvironment setWorkingDirectory state waitForFinished waitForReadyRead
        waitForStarted""",
    "QProcessEnvironment, QByteArray": "data insert keys systemEnvironment",
    "QDesktopServices, QUrl": "fromLocalFile openUrl",
    "QWidget": "devicePixelRatioF hide layout setFixedHeight",
    "QLayout": "addWidget count itemAt removeItem",
    "Controls": "activated clicked editingFinished setPixmap textChanged valueChanged",
    "QMainWindow, QStatusBar": "showMessage statusBar",
    "Dialogs": "exec_ getOpenFileName getOpenFileNames getSaveFileName overrideCursor",
    "Tables": """currentRow horizontalHeader item setCurrentCell setItem setRowCount
        setSectionResizeMode setText text verticalHeader""",
    "QPainter": """begin drawEllipse drawLine drawText end fillRect setBrush setFont setPen
        setRenderHint""",
    "QPixmap, QFont, QPalette, QSize": "color fill height setDevicePixelRatio setPixelSize",
    "CTK": "currentPathChanged setCurrentPath validInputChanged",
    "Slicer": "currentNode nodeActivated reload setCurrentNode setMRMLScene",
}
CHECKED_CALLS = frozenset(" ".join(_NAMES_BY_CLASS.values()).split())
