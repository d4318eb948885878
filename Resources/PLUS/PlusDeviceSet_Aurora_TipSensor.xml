<?xml version="1.0" encoding="UTF-8"?>
<!-- UNTESTED ON HARDWARE. Set SerialPort, BaudRate and each PortName to match your system. -->
<PlusConfiguration version="2.1">
  <DataCollection StartupDelaySec="1.0">
    <DeviceSet
      Name="KSTMixer: NDI Aurora with one colonoscope tip sensor (untested on hardware)"
      Description="Sends Sensor1ToTracker (the tip) on port 18944." />
    <!-- SerialPort="3" is COM3. -->
    <Device
      Id="TrackerDevice"
      Type="AuroraTracker"
      SerialPort="3"
      BaudRate="115200"
      AcquisitionRate="40"
      ToolReferenceFrame="Tracker">
      <!-- PortName is 100 x channel + port, both counted from 0. Here the sensor is on
           the first port. -->
      <DataSources>
        <DataSource Type="Tool" Id="Sensor1" PortName="0" />
      </DataSources>
      <OutputChannels>
        <OutputChannel Id="TrackerStream">
          <DataSource Id="Sensor1" />
        </OutputChannel>
      </OutputChannels>
    </Device>
  </DataCollection>

  <CoordinateDefinitions />

  <!-- With SendValidTransformsOnly off, a lost sensor is marked instead of left out, so that
       KSTMixer need not wait for it. -->
  <PlusOpenIGTLinkServer
    ListeningPort="18944"
    OutputChannelId="TrackerStream"
    SendValidTransformsOnly="FALSE">
    <DefaultClientInfo>
      <MessageTypes>
        <Message Type="TRANSFORM" />
      </MessageTypes>
      <TransformNames>
        <Transform Name="Sensor1ToTracker" />
      </TransformNames>
    </DefaultClientInfo>
  </PlusOpenIGTLinkServer>
</PlusConfiguration>
